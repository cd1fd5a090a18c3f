import type Stripe from 'stripe';
import { type ProviderAnswer, ProviderError } from '#payments';

export type StripeError = Stripe.errors.StripeError;

/** Invalid requests whose cause is the key or the account, and not the payment. */
const ACCOUNT_CODES = new Set<string | undefined>([
  'account_invalid',
  'api_key_expired',
  'secret_key_required',
  'testmode_charges_only',
]);
const SECRETS = /\b(?:[sr]k_(?:live|test)_[\w*]+|\w+_secret_\w+)/g;

export function isStripeError(error: unknown): error is StripeError {
  return String((error as Partial<StripeError> | undefined)?.type).startsWith('Stripe');
}

/** Whether Stripe looked at the request and said no. A 401, 409, 429 or 5xx says nothing of the payment. */
export function isRefusal(error: unknown): error is StripeError {
  if (!isStripeError(error) || isAboutTheKey(error)) return false;
  return error.type === 'StripeCardError' || error.type === 'StripeInvalidRequestError';
}

/** Whether the key's account has no such object. */
export function isMissing(error: unknown): error is StripeError {
  return isRefusal(error) && error.code === 'resource_missing';
}

export function isReplayed(error: StripeError): boolean {
  return error.headers?.['idempotent-replayed'] === 'true';
}

/** What goes on the timeline about an error. */
export function detailsOf(error: StripeError): { reason: string; message?: string; requestId?: string } {
  const { decline_code, code, rawType, type, param, requestId, raw } = error;
  const reason = decline_code || code || rawType || type;
  return {
    reason: param ? `${reason} (${param})` : reason,
    message: (raw as { message?: string }).message?.replace(SECRETS, '[secret]'),
    requestId,
  };
}

/** Answers for a request that Stripe turned away before acting on it, and throws for any other error. */
export function turnedAway(error: unknown): ProviderAnswer {
  if (!isStripeError(error)) throw error;
  if (error.type === 'StripeRateLimitError') {
    // A lock timeout is a 429 too, but concerns one object and is no reason to slow down.
    return { status: error.code === 'lock_timeout' ? 'unavailable' : 'rate_limited', ...detailsOf(error) };
  }
  if (isAboutTheKey(error)) return { status: 'unavailable', ...detailsOf(error) };
  return unknownOutcome(error);
}

export function unknownOutcome(error: unknown): never {
  if (!isStripeError(error)) throw error;
  const { reason, ...details } = detailsOf(error);
  throw new ProviderError([error.statusCode, reason].filter(Boolean).join(' '), {
    ...details,
    statusCode: error.statusCode,
  });
}

function isAboutTheKey({ statusCode, code }: StripeError): boolean {
  return statusCode === 401 || statusCode === 403 || ACCOUNT_CODES.has(code);
}
