import type { Random } from '../random.js';
import type { Client } from './client.js';
import type { Change, History, Operation } from './history.js';
import { samplePayment } from './samples.js';

/** A share of an amount with four decimals, rounded down to cents. */
function percentOf(amount: string, percent: number): string {
  const cents = String((BigInt(amount.replace('.', '')) * BigInt(percent)) / 10_000n).padStart(3, '0');
  return `${cents.slice(0, -2)}.${cents.slice(-2)}`;
}

/**
 * Takes an accepted payment through the rest of its life, without waiting for its outcome. Some requests compete:
 * a cancel with a capture or with the completion of PayPal's order, and refunds that together are more than the payment.
 */
export async function changePayment(
  payment: Operation,
  { client, history, repeatsRequests }: { client: Client; history: History; repeatsRequests: boolean },
  random: Random,
) {
  const { amount, provider } = samplePayment(payment.first, payment.charged > 0);
  const send = async (kind: Change['kind'], percent?: number) => {
    const change = history.beginChange(
      kind,
      payment.ids![0],
      percent ? percentOf(amount, percent) : undefined,
    );
    const times = repeatsRequests && kind === 'refund' && random.percent(15) ? 2 : 1;
    await Promise.all(Array.from({ length: times }, () => client.change(change)));
    return change.outcome;
  };

  const draw = random.between(1, 100);
  if (!payment.manual) {
    if (provider !== 'stripe' && draw <= 20) await send('cancel');
  } else if (draw <= 40) await send('capture');
  else if (draw <= 65) await send('capture', 60);
  else if (draw <= 80) await Promise.all([send('capture'), send('cancel')]);
  // No payment may be left authorized.
  else if ((await send('cancel')) !== 'acknowledged') await send('capture');

  await Promise.all(Array.from({ length: random.between(0, 3) }, () => send('refund', 40)));
  if (random.percent(25)) await send('refund');
}
