import type Stripe from 'stripe';
import type { Reply } from '../scenario.js';
import type { AnyObject } from './objects.js';
import { badParameter, found } from './reply.js';

// A sample of Stripe's limits, kept apart from the adapter's so that a test can find them in disagreement.
const MINIMUMS: Record<string, number> = { usd: 50, eur: 50, gbp: 30, jpy: 50 };
const UNSUPPORTED = ['iqd', 'irr', 'kpw', 'xau', 'xxx'];
const THOUSANDTHS = ['bhd', 'jod', 'kwd', 'omr', 'tnd'];

export function amountError(amount: number, currency: string, param = 'amount'): Reply | undefined {
  if (!Number.isSafeInteger(amount) || amount < 1 || (THOUSANDTHS.includes(currency) && amount % 10 !== 0)) {
    return badParameter('parameter_invalid_integer', 'Invalid amount', param);
  }
  return undefined;
}

export function chargeError(amount: number, currency: string): Reply | undefined {
  if (UNSUPPORTED.includes(currency)) return badParameter('', `Invalid currency: ${currency}`, 'currency');
  if (amount < (MINIMUMS[currency] ?? 1)) return badParameter('amount_too_small', 'Too small', 'amount');
  if (amount > 999_999_999_999) return badParameter('amount_too_large', 'Too large', 'amount');
  return amountError(amount, currency);
}

/** The SDK's parameters as a form carries them, in which every value is text. */
export type Sent<Params> = Params extends string
  ? Params
  : Params extends number | boolean
    ? string
    : { [Name in keyof Params]: Sent<Params[Name]> };

/** Reads `a[b][0]=c` as `{ a: { b: { 0: 'c' } } }`. */
export function paramsOf<Params>(form: URLSearchParams): Sent<Params> {
  const params = Object.create(null) as Record<string, unknown>;
  for (const [name, value] of form) {
    const path = name.replaceAll(']', '').split('[');
    const last = path.pop()!;
    const parent = path.reduce(
      (object, key) => (object[key] ??= Object.create(null)) as typeof object,
      params,
    );
    parent[last] = value;
  }
  return params as Sent<Params>;
}

/** Stripe refuses a parameter that it does not know. The simulator also refuses those that it would not honour. */
export function unknownParameter<Params extends object>(
  params: Params,
  known: (keyof Params)[],
): Reply | undefined {
  const name = Object.keys(params).find((key) => key !== 'expand' && !known.includes(key as keyof Params));
  return name === undefined
    ? undefined
    : badParameter('parameter_unknown', `Received unknown parameter: ${name}`, name);
}

/** An empty value removes its key. */
export function mergedMetadata(
  sent: Sent<Stripe.Emptyable<Stripe.MetadataParam>> | undefined,
  before = {},
): Stripe.Metadata {
  const entries = Object.entries({ ...before, ...(sent || {}) }).filter(([, value]) => value !== '');
  return Object.fromEntries(entries) as Stripe.Metadata;
}

export function metadataError(metadata: Stripe.Metadata): Reply | undefined {
  const entries = Object.entries(metadata);
  const isValid =
    entries.length <= 50 &&
    entries.every(([key, value]) => /^.{1,40}$/su.test(key) && typeof value === 'string');
  return isValid ? undefined : badParameter('', 'Invalid metadata', 'metadata');
}

/** One page of a list, newest first. */
export function listPage(oldestFirst: AnyObject[], query: URLSearchParams): Reply {
  const time = query.has('arrival_date[gte]') ? 'arrival_date' : 'created';
  const [from, to] = [Number(query.get(`${time}[gte]`) ?? 0), Number(query.get(`${time}[lt]`) ?? Infinity)];
  const objects = oldestFirst.filter(({ created }) => !(created < from || created >= to)).reverse();
  const after = query.get('starting_after');
  const start = objects.findIndex(({ id }) => id === after) + 1;
  const end = start + Math.min(Number(query.get('limit') ?? 10), 100);
  return found({ object: 'list', data: objects.slice(start, end), has_more: end < objects.length });
}
