import type Stripe from 'stripe';
import { isReplayed, isStripeError, type StripeError } from './errors.js';

const MOST_KEYS = 20;

export function isKeyTaken(error: unknown): boolean {
  return (error as StripeError).type === 'StripeIdempotencyError';
}

/**
 * Stripe replays an error for as long as it knows the key, so such a key is spent and the next in a fixed series is
 * tried. That is safe only where a repeat is harmless: a spare intent, session or customer is never used, and no
 * intent is paid or captured twice.
 */
export async function underKey<Result>(
  firstKey: string,
  send: (options: Stripe.RequestOptions) => Promise<Result>,
): Promise<Result> {
  for (let number = 1; ; number++) {
    try {
      return await send({ idempotencyKey: number === 1 ? firstKey : `${firstKey}:${number}` });
    } catch (error) {
      const isSpent =
        isStripeError(error) && (isKeyTaken(error) || (isReplayed(error) && error.statusCode !== 402));
      if (!isSpent || number === MOST_KEYS) throw error;
    }
  }
}
