import { isSafeNumber, LosslessNumber, parse as parseLosslessly } from 'lossless-json';
import { InvalidInputError } from '../errors.js';

export const MAX_JSON_DEPTH = 32;
export const MAX_JSON_VALUES = 250_000;
/** A double keeps any number of this many digits. */
const EXACT_DIGITS = 15;

const utf8 = new TextDecoder('utf-8', { fatal: true });

export class JsonError extends InvalidInputError {}

/** class-transformer copies an object by calling its constructor without arguments, which LosslessNumber refuses. */
class CopyableNumber extends LosslessNumber {
  constructor(digits = '0') {
    super(digits);
  }
}

/**
 * JSON.parse, but nothing is changed in silence: a number that a double cannot hold becomes a
 * LosslessNumber, and a field with two different values is refused.
 */
export function parseJson(input: Uint8Array | string): unknown {
  const text = typeof input === 'string' ? input.replace(/^\uFEFF/, '') : decode(input);
  const { fields, hasLongNumber } = survey(text);
  try {
    const value: unknown = JSON.parse(text);
    if (!hasLongNumber && countFields(value) === fields) return value;
    return parseLosslessly(text, null, (digits) =>
      isSafeNumber(digits) ? Number(digits) : new CopyableNumber(digits),
    );
  } catch (error) {
    throw new JsonError(`The body is not valid JSON: ${(error as Error).message}`);
  }
}

function decode(bytes: Uint8Array): string {
  try {
    return utf8.decode(bytes);
  } catch {
    throw new JsonError('The body is not valid JSON: it must be encoded as UTF-8');
  }
}

/** One pass over what lies outside the strings, before anything is built. */
function survey(text: string): { fields: number; hasLongNumber: boolean } {
  let depth = 0;
  let values = 0;
  let fields = 0;
  let digits = 0;
  let hasLongNumber = false;
  for (let index = 0; index < text.length; index++) {
    const char = text[index];
    if (char >= '0' && char <= '9') {
      if (++digits > EXACT_DIGITS) hasLongNumber = true;
      continue;
    }
    if (char === '.') continue;
    if (char === '"') index = endOfString(text, index);
    else if (char === ':') fields++;
    else if (char === ',' || char === '{' || char === '[') {
      if (++values > MAX_JSON_VALUES) throw new JsonError(`The body has more than ${MAX_JSON_VALUES} values`);
      if (char !== ',' && ++depth > MAX_JSON_DEPTH) {
        throw new JsonError(`The body is nested more than ${MAX_JSON_DEPTH} levels deep`);
      }
    } else if (char === '}' || char === ']') depth--;
    else if (digits > 0 && (char === 'e' || char === 'E')) hasLongNumber = true;
    digits = 0;
  }
  return { fields, hasLongNumber };
}

function endOfString(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end !== -1; end = text.indexOf('"', end + 1)) {
    let backslashes = 0;
    while (text[end - backslashes - 1] === '\\') backslashes++;
    if (backslashes % 2 === 0) return end;
  }
  return text.length;
}

function countFields(value: unknown): number {
  if (typeof value !== 'object' || value === null) return 0;
  let count = 0;
  if (Array.isArray(value)) for (const item of value) count += countFields(item);
  else for (const name in value) count += 1 + countFields((value as Record<string, unknown>)[name]);
  return count;
}
