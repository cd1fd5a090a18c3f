import { Between, type FindOperator } from 'typeorm';
import type { PaymentEvent } from '#payments';
import type { Content } from './feed.js';

const JSON_HEADERS = { 'content-type': 'application/json' };

export function jsonContent(json: string): Content {
  const body = Buffer.from(json);
  return { body, bytes: body.length, headers: JSON_HEADERS };
}

export function eventBody({ type, timestamp, sequence, data }: PaymentEvent): string {
  return JSON.stringify({ type, timestamp, sequence, data });
}

/** A payment's event ids start with the digits of its own id, so deliveries need no index by payment. */
export function eventIdsOf(paymentId: string): FindOperator<string> {
  const prefix = `${paymentId.toLowerCase().replace('pay_', 'evt_')}_`;
  return Between(prefix, `${prefix}~`);
}
