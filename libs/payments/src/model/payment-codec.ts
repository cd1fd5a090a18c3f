import { JsonText } from '#platform';
import { DEFAULT_CLIENT, type PaymentMessage } from '#topology';
import { canonicalAmount } from './money.js';
import { fingerprintOf, hashKey, type IdParts, joinId, keyOfClient } from './payment-id.js';
import { parseInstant } from './field-rules.js';
import type { CheckoutKind } from './provider.js';
import type { CreatePaymentDto } from './create-payment.dto.js';

const SHORT_INTEGER = /^[1-9]\d{0,9}$/;

/** The optional fields that travel by name. Each is stored in the column of that name. */
const NAMED_FIELDS = [
  'capture',
  'return_url',
  'payment_date',
  'payer_name',
  'order_ref',
  'checkout',
  'cancel_url',
  'expires_in',
  'save_payment_method',
  'customer',
  'provider_options',
] as const;

/** A valid payment in its one canonical spelling. A field that is absent, or has its default, is undefined. */
export interface AcceptedPayment {
  client: string;
  first_name?: string;
  last_name?: string;
  payer_name?: string;
  payment_mode: string;
  payment_ref_no: string;
  amount: string;
  currency?: string;
  metadata?: Record<string, string>;
  provider?: string;
  payment_method?: string;
  capture?: 'manual';
  return_url?: string;
  /** ISO 8601, in UTC and to the second. */
  payment_date?: string;
  order_ref?: string;
  checkout?: CheckoutKind;
  cancel_url?: string;
  expires_in?: number;
  save_payment_method?: true;
  customer?: string;
  provider_options?: Record<string, unknown>;
}

/** What the gateway tells the processor about a payment, beside the payment. None of it is part of the id. */
export interface IntakeNotes {
  /** The payment was accepted before, and MySQL may have lost its row. */
  resent?: true;
  /** The batch that gave the payment its key, if the gateway could not rule out a changed resend of it. */
  batch?: BatchNote;
}

export interface BatchNote {
  key: string;
  /** How many of the batch's positions to look at. */
  positions: number;
  /** How often this same payment occurs in the batch. */
  copies: number;
}

export function toAccepted(payment: CreatePaymentDto, client: string = DEFAULT_CLIENT): AcceptedPayment {
  return {
    client,
    first_name: payment.first_name ?? undefined,
    last_name: payment.last_name ?? undefined,
    payer_name: payment.payer_name ?? undefined,
    payment_mode: payment.payment_mode,
    payment_ref_no: String(payment.payment_ref_no),
    amount: canonicalAmount(payment.amount),
    currency: payment.currency?.trim().toUpperCase(),
    metadata: payment.metadata && Object.keys(payment.metadata).length > 0 ? payment.metadata : undefined,
    provider: payment.provider?.trim().toLowerCase(),
    payment_method: payment.payment_method ?? undefined,
    capture: payment.capture?.trim().toLowerCase() === 'manual' ? 'manual' : undefined,
    return_url: payment.return_url?.trim(),
    payment_date:
      payment.payment_date == null ? undefined : parseInstant(payment.payment_date)!.toISOString(),
    order_ref: payment.order_ref?.toString().trim(),
    checkout: payment.checkout?.trim().toLowerCase() as CheckoutKind | undefined,
    cancel_url: payment.cancel_url?.trim(),
    expires_in: payment.expires_in ?? undefined,
    save_payment_method: payment.save_payment_method || undefined,
    customer: payment.customer?.trim(),
    provider_options:
      payment.provider_options && Object.keys(payment.provider_options).length > 0
        ? (withSortedKeys(payment.provider_options) as Record<string, unknown>)
        : undefined,
  };
}

/** The payment's own fields as JSON. Absent ones are left out, so a new field changes no existing id. */
export function paymentJson(payment: AcceptedPayment): string {
  return JSON.stringify(toTuple(payment, namedFieldsOf(payment)));
}

/** The payload of the payment's message. A caller that has `paymentJson` already can pass it. */
export function encodePayment(payment: AcceptedPayment, notes?: IntakeNotes, json?: string): JsonText {
  const client = payment.client === DEFAULT_CLIENT ? undefined : payment.client;
  if (!client && !notes) return new JsonText(json ?? paymentJson(payment));
  return new JsonText(JSON.stringify(toTuple(payment, { ...namedFieldsOf(payment), client, notes })));
}

/** Undefined for a message that only a later release understands. */
export function decodePayment(
  message: PaymentMessage,
): (AcceptedPayment & { notes?: IntakeNotes }) | undefined {
  if (message[0] !== 1 && message[0] !== 2) return undefined;
  const payment: AcceptedPayment = {
    client: DEFAULT_CLIENT,
    first_name: message[1] ?? undefined,
    last_name: message[2] ?? undefined,
    payment_mode: message[3],
    payment_ref_no: String(message[4]),
    amount: message[5],
    currency: message[6] ?? undefined,
    metadata: message[7] ? Object.fromEntries(message[7]) : undefined,
    provider: message[8] ?? undefined,
    payment_method: message[9] ?? undefined,
  };
  const named = message[10];
  if (!named) return payment;
  const known: readonly string[] = ['client', 'notes', ...NAMED_FIELDS];
  return Object.keys(named).every((name) => known.includes(name)) ? Object.assign(payment, named) : undefined;
}

/** The text that a fingerprint hashes. */
export function canonicalText(payment: AcceptedPayment): string {
  return normalize(paymentJson(payment));
}

export function identify(payment: AcceptedPayment, key: string, json = paymentJson(payment)): IdParts {
  const keyHash = hashKey(keyOfClient(payment.client, key));
  return { keyHash, fingerprint: fingerprintOf(keyHash, normalize(json), payment.client) };
}

export function paymentIdOf(payment: AcceptedPayment, key: string): string {
  return joinId(identify(payment, key));
}

/** An accent may be typed as a mark of its own. No text below U+0300 has a second form, so most is spared the cost. */
function normalize(text: string): string {
  return /[\u0300-\uffff]/.test(text) ? text.normalize() : text;
}

function toTuple(payment: AcceptedPayment, named: object | undefined): PaymentMessage {
  const reference = payment.payment_ref_no;
  const message: PaymentMessage = [
    named ? 2 : 1,
    payment.first_name ?? null,
    payment.last_name ?? null,
    payment.payment_mode,
    SHORT_INTEGER.test(reference) ? Number(reference) : reference,
    payment.amount,
    payment.currency ?? null,
    payment.metadata ? Object.entries(payment.metadata).sort(byName) : null,
    payment.provider ?? null,
    payment.payment_method ?? null,
    named ?? null,
  ];
  while (message[message.length - 1] === null) message.pop();
  return message;
}

function namedFieldsOf(payment: AcceptedPayment): object | undefined {
  let fields: [string, unknown][] | undefined;
  for (const name of NAMED_FIELDS)
    if (payment[name] !== undefined) (fields ??= []).push([name, payment[name]]);
  return fields && Object.fromEntries(fields.sort(byName));
}

function withSortedKeys(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withSortedKeys);
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(
    Object.entries(value)
      .sort(byName)
      .map(([name, inner]) => [name, withSortedKeys(inner)]),
  );
}

function byName([a]: [string, unknown], [b]: [string, unknown]): number {
  return a < b ? -1 : 1;
}
