import { Between, type FindOperator } from 'typeorm';
import type { PaymentEvent } from '#payments';

export function eventBody({ type, timestamp, sequence, data }: PaymentEvent): string {
  return JSON.stringify({ type, timestamp, sequence, data });
}

/** A payment's event ids start with the digits of its own id, so deliveries need no index by payment. */
export function eventIdsOf(paymentId: string): FindOperator<string> {
  const prefix = `${paymentId.toLowerCase().replace('pay_', 'evt_')}_`;
  return Between(prefix, `${prefix}~`);
}
