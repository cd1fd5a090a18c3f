import type { AnyObject } from './objects.js';
import { found, invalidRequest, type Reply } from './reply.js';

// A sample of Stripe's limits, kept apart from the adapter's so that a test can find them in disagreement.
const MINIMUMS: Record<string, number> = { usd: 50, eur: 50, gbp: 30, jpy: 50 };
const UNSUPPORTED = ['iqd', 'irr', 'kpw', 'xau', 'xxx'];
const THOUSANDTHS = ['bhd', 'jod', 'kwd', 'omr', 'tnd'];

/** Stripe saves no result under the key of a request that fails validation. */
export function badParameter(code: string, message: string, param: string): Reply {
  return { ...invalidRequest(400, code, message, param), unsaved: true };
}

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

export function metadataOf(form: URLSearchParams): Record<string, string> {
  const entries = [...form].filter(([name]) => name.startsWith('metadata['));
  return Object.fromEntries(entries.map(([name, value]) => [name.slice('metadata['.length, -1), value]));
}

export function metadataError(form: URLSearchParams): Reply | undefined {
  const keys = Object.keys(metadataOf(form));
  const isValid = keys.length <= 50 && keys.every((key) => /^[^[\]]{1,40}$/u.test(key));
  return isValid ? undefined : badParameter('', 'Invalid metadata', 'metadata');
}

/** One page of a list, newest first. */
export function listPage(oldestFirst: AnyObject[], query: URLSearchParams): Reply {
  const [from, to] = [Number(query.get('created[gte]') ?? 0), Number(query.get('created[lt]') ?? Infinity)];
  const objects = oldestFirst.filter(({ created }) => !(created < from || created >= to)).reverse();
  const start = objects.findIndex(({ id }) => id === query.get('starting_after')) + 1;
  const end = start + Math.min(Number(query.get('limit') ?? 10), 100);
  return found({ object: 'list', data: objects.slice(start, end), has_more: end < objects.length });
}
