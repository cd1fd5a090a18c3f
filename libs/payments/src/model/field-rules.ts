import { isLosslessNumber } from 'lossless-json';
import { isJsonObject, parseTime } from '#platform';
import { CARD_NUMBER_REMOVED, hasCardNumber } from './card-number.js';
import { currencyDecimals } from './money.js';

export const METADATA_LIMITS = { keys: 50, keyLength: 40, valueLength: 500 };
export const LONGEST_KEY = 255;
export const LONGEST_URL = 2048;
export const LONGEST_EXPIRY_SECONDS = 86_400;
const OPAQUE_LIMITS = { bytes: 8192, depth: 8 };
/** A client that sends its own time of day may be this far ahead of us. */
const CLOCK_SKEW_MS = 30_000;

/** What is wrong with a value, or undefined if nothing is. */
type Check = (value: unknown) => string | undefined;

export function textOfAtMost(characters: number): Check {
  return (value) =>
    stringProblem(value, characters) ?? ((value as string).trim() === '' ? 'must not be blank' : undefined);
}

const referenceTextProblem = textOfAtMost(255);

export function referenceProblem(value: unknown): string | undefined {
  if (typeof value === 'string') return referenceTextProblem(value);
  const isInteger = (typeof value === 'number' || isLosslessNumber(value)) && /^-?\d+$/.test(String(value));
  return isInteger ? referenceTextProblem(String(value)) : 'must be a string or an integer';
}

export function currencyProblem(value: unknown): string | undefined {
  const isKnown = typeof value === 'string' && currencyDecimals(value.trim().toUpperCase()) !== undefined;
  return isKnown ? undefined : 'must be an ISO 4217 code, such as "USD"';
}

export function metadataProblem(value: unknown): string | undefined {
  // PHP and Lua write an empty map this way.
  if (Array.isArray(value) && value.length === 0) return undefined;
  if (typeof value !== 'object' || value === null || Array.isArray(value) || isLosslessNumber(value)) {
    return 'must be an object of strings';
  }
  const keys = Object.keys(value);
  if (keys.length > METADATA_LIMITS.keys) return `must have at most ${METADATA_LIMITS.keys} keys`;
  for (const key of keys) {
    const keyProblem = stringProblem(key, METADATA_LIMITS.keyLength);
    if (keyProblem) return `keys ${keyProblem}`;
    const problem = stringProblem((value as Record<string, unknown>)[key], METADATA_LIMITS.valueLength);
    if (problem) return `${JSON.stringify(key)} ${problem}`;
  }
  return undefined;
}

const methodTextProblem = textOfAtMost(255);

export function paymentMethodProblem(value: unknown): string | undefined {
  const problem = methodTextProblem(value);
  if (problem) return problem;
  const isCard = value === CARD_NUMBER_REMOVED || hasCardNumber(value as string);
  return isCard ? "must be the provider's token, and never a card number" : undefined;
}

/** In any letter case. */
export function oneOf(...words: string[]): Check {
  const problem = `must be ${words.map((word) => `"${word}"`).join(' or ')}`;
  return (value) =>
    typeof value === 'string' && words.includes(value.trim().toLowerCase()) ? undefined : problem;
}

export function expiryProblem(value: unknown): string | undefined {
  const isValid =
    Number.isInteger(value) && (value as number) >= 1 && (value as number) <= LONGEST_EXPIRY_SECONDS;
  return isValid ? undefined : `must be a whole number of seconds from 1 to ${LONGEST_EXPIRY_SECONDS}`;
}

/** For an object that is passed on to a provider as it is. */
export function opaqueObjectProblem(value: unknown): string | undefined {
  if (Array.isArray(value) && value.length === 0) return undefined;
  if (!isJsonObject(value)) return 'must be an object';
  const tooLarge = `must be at most ${OPAQUE_LIMITS.bytes} bytes of JSON`;
  return (
    nestedProblem(value, 1) ??
    (Buffer.byteLength(JSON.stringify(value)) > OPAQUE_LIMITS.bytes ? tooLarge : undefined)
  );
}

function nestedProblem(value: unknown, depth: number): string | undefined {
  if (isLosslessNumber(value)) return 'holds a number that is too long to be exact: send it as a string';
  if (typeof value !== 'object' || value === null) return undefined;
  if (depth > OPAQUE_LIMITS.depth) return `must be nested at most ${OPAQUE_LIMITS.depth} deep`;
  for (const inner of Object.values(value)) {
    const problem = nestedProblem(inner, depth + 1);
    if (problem) return problem;
  }
  return undefined;
}

const urlTextProblem = textOfAtMost(LONGEST_URL);

/** An app's own scheme is allowed, since a payer on a phone returns to the app. */
export function returnUrlProblem(value: unknown): string | undefined {
  const isUrl = (text: string): boolean =>
    /^(?!javascript:|data:|vbscript:|file:)[a-z][\w+.-]*:\/\/\S*$/i.test(text) && URL.canParse(text);
  return (
    urlTextProblem(value) ??
    (isUrl((value as string).trim()) ? undefined : 'must be a whole URL, such as "https://shop.example/done"')
  );
}

export function paymentDateProblem(value: unknown): string | undefined {
  const date = typeof value === 'string' ? parseInstant(value) : undefined;
  if (!date) return 'must be an ISO 8601 time with a zone, such as "2027-01-31T09:30:00+01:00"';
  if (date.getUTCFullYear() < 1000) return 'must not be before the year 1000';
  return date.getTime() > Date.now() + CLOCK_SKEW_MS ? 'must not be in the future' : undefined;
}

/** An ISO 8601 time that has a zone, cut to the second. */
export function parseInstant(text: string): Date | undefined {
  const parsed = parseTime(text);
  return parsed?.hasZone ? parsed.time.startOf('second').toJSDate() : undefined;
}

const keyTextProblem = textOfAtMost(LONGEST_KEY);

export function keyProblem(value: unknown): string | undefined {
  return (
    keyTextProblem(value) ?? (/\p{Cc}/u.test(value as string) ? 'must have no control characters' : undefined)
  );
}

/** Counts code points, as MySQL does. class-validator's MaxLength leaves out emoji's variation selectors. */
function stringProblem(value: unknown, characters: number): string | undefined {
  if (typeof value !== 'string') return 'must be a string';
  if (value.length > characters && (value.length > 2 * characters || [...value].length > characters)) {
    return `must be at most ${characters} characters long`;
  }
  return value.isWellFormed() ? undefined : 'must be valid Unicode, with no half of a surrogate pair';
}
