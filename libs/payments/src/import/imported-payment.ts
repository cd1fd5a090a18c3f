import type { AcceptedPayment } from '../model/payment-codec.js';
import type { NewPayment } from '../model/new-payment.js';

/** A file with a NUL in it is refused, and JSON escapes one, so no field holds one. */
const SEPARATOR = '\0';
const FIELDS_PER_PAYMENT = 10;

/** The fields that a file can give a payment. It has no provider, so it is never charged. */
export interface ImportedPayment extends Pick<
  AcceptedPayment,
  | 'client'
  | 'first_name'
  | 'last_name'
  | 'payment_mode'
  | 'payment_ref_no'
  | 'amount'
  | 'currency'
  | 'metadata'
> {
  /** The payment's date in milliseconds since 1970. Without it, it is the time of the import. */
  moment?: number;
}

export function toAcceptedPayment({ moment, ...fields }: ImportedPayment): AcceptedPayment {
  return { ...fields, payment_date: moment === undefined ? undefined : new Date(moment).toISOString() };
}

/** All but the client, in one spelling. The ids of rows are hashes of it, so it can never change. */
export function contentOf(payment: ImportedPayment): string {
  const { first_name, last_name, payment_mode, payment_ref_no, amount, currency, metadata, moment } = payment;
  const entries = metadata && JSON.stringify(Object.entries(metadata).sort(([a], [b]) => (a < b ? -1 : 1)));
  return [first_name, last_name, payment_mode, payment_ref_no, amount, currency, entries, moment].join(
    SEPARATOR,
  );
}

/** A batch is these, one after another. As JSON, it took a fifth of an import's time to write and to read. */
export function encodeRow(id: string, client: string, content: string): string {
  return id + SEPARATOR + client + SEPARATOR + content + SEPARATOR;
}

export function decodeBatch(batch: Buffer, acceptedAt: Date): NewPayment[] {
  const fields = batch.toString().split(SEPARATOR);
  const payments: NewPayment[] = [];
  for (let at = 0; at + FIELDS_PER_PAYMENT < fields.length; at += FIELDS_PER_PAYMENT) {
    const [
      id,
      client,
      first_name,
      last_name,
      payment_mode,
      payment_ref_no,
      amount,
      currency,
      entries,
      moment,
    ] = fields.slice(at, at + FIELDS_PER_PAYMENT);
    payments.push({
      id,
      status: 'recorded',
      client,
      first_name,
      last_name,
      payment_mode,
      payment_ref_no,
      amount,
      currency: currency || undefined,
      metadata: entries ? Object.fromEntries(JSON.parse(entries) as [string, string][]) : undefined,
      payment_date: moment ? new Date(Number(moment)) : acceptedAt,
      accepted_at: moment ? acceptedAt : undefined,
    });
  }
  return payments;
}
