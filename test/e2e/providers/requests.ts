import { randomBytes } from 'node:crypto';
import type { Charge, ChargeCall, CheckCall, ProviderAnswer } from '#payments';
import type { StoredWebhook } from '#topology';

// For tests that call an adapter themselves, with no gateway or processor.

export const CALL: ChargeCall & CheckCall = {
  signal: new AbortController().signal,
  saveProviderId: async (id) => id,
  mayBeRestored: false,
};

export const RESTORED: CheckCall = { ...CALL, mayBeRestored: true };

export const HOSTED = { checkout: 'hosted', returnUrl: 'https://shop.example/back' } as const;

const newId = (prefix: string) => `${prefix}_${randomBytes(20).toString('hex')}`;

function money(amount: string, currency = 'USD') {
  return { amount: `${amount}00`, minorUnits: amount.replace('.', ''), currency };
}

export function newCharge(fields: Partial<Charge> = {}): Charge {
  return {
    id: newId('pay'),
    ...money('78.40'),
    paymentMethod: '',
    reference: 'Order 7',
    metadata: null,
    capture: 'automatic',
    returnUrl: null,
    providerId: null,
    ...fields,
  };
}

export const newCompletion = (charge: Charge) => ({ id: newId('com'), details: null, charge });

export const newCapture = (charge: Charge, amount: string) => ({
  id: newId('cap'),
  ...money(amount),
  charge,
});

export const newCancel = (charge: Charge) => ({ id: newId('can'), reason: null, charge });

export const webhookOf = (scheme: string, event: object) =>
  ({ scheme, body: JSON.stringify(event) }) as StoredWebhook;

export function newRefund(charge: Charge, amount: string) {
  return { id: newId('ref'), ...money(amount), reason: null, metadata: null, providerId: null, charge };
}

/** Keeps in the charge what Paybelt would store of the answer. */
export async function stored(charge: Charge, answering: Promise<ProviderAnswer>): Promise<ProviderAnswer> {
  const answer = await answering;
  charge.providerId ??= answer.providerId ?? null;
  charge.data = { ...answer.data, ...charge.data };
  return answer;
}

export function lastHour() {
  return { from: new Date(Date.now() - 3_600_000), to: new Date(Date.now() + 2000) };
}

export async function all<Item>(items: AsyncIterable<Item>): Promise<Item[]> {
  const found: Item[] = [];
  for await (const item of items) found.push(item);
  return found;
}

export const cents = (amount: string) => Number(amount.replace('.', '')) / 100;
