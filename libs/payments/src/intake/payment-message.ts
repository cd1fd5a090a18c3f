import type { PaymentMessage } from '#topology';
import { canonicalAmount } from '../money.js';
import { deriveIdParts, type IdParts } from '../payment-id.js';
import type { NewPayment } from '../storage/insert-statements.js';
import type { CreatePaymentDto } from './create-payment.dto.js';

export const MESSAGE_VERSION = 1;
const SHORT_INTEGER = /^[1-9]\d{0,9}$/;

/** One spelling for a valid payment, whatever the order of its fields or the form of its amount. */
export function toMessage(payment: CreatePaymentDto): PaymentMessage {
  const reference = String(payment.payment_ref_no);
  const message: PaymentMessage = [
    MESSAGE_VERSION,
    payment.first_name,
    payment.last_name,
    payment.payment_mode,
    SHORT_INTEGER.test(reference) ? Number(reference) : reference,
    canonicalAmount(payment.amount),
    payment.currency?.trim().toUpperCase() ?? null,
    payment.metadata ? sortedEntries(payment.metadata) : null,
    payment.provider?.trim().toLowerCase() ?? null,
    payment.payment_method ?? null,
  ];
  while (message.at(-1) === null) message.pop();
  return message;
}

export function identify(message: PaymentMessage, key: string): IdParts {
  const text = JSON.stringify(message);
  // An accent may be typed as a mark of its own. No text below U+0300 has a second form, so most is spared the cost.
  return deriveIdParts(key, /[\u0300-\uffff]/.test(text) ? text.normalize() : text);
}

export function fromMessage(message: PaymentMessage, id: string, acceptedAt: number): NewPayment {
  const [
    ,
    first_name,
    last_name,
    payment_mode,
    payment_ref_no,
    amount,
    currency,
    metadata,
    provider,
    method,
  ] = message;
  return {
    id,
    acceptedAt,
    first_name,
    last_name,
    payment_mode,
    payment_ref_no: String(payment_ref_no),
    amount,
    currency: currency ?? null,
    metadata: metadata ? Object.fromEntries(metadata) : null,
    provider: provider ?? null,
    payment_method: method ?? null,
  };
}

function sortedEntries(metadata: Record<string, string>): [string, string][] | null {
  const entries = Object.entries(metadata).sort(([a], [b]) => (a < b ? -1 : 1));
  return entries.length > 0 ? entries : null;
}
