import type { PaymentMessage } from '#topology';
import { type NewPayment, toNewPayment } from '../model/new-payment.js';
import { type AcceptedPayment, decodePayment, encodePayment } from '../model/payment-codec.js';

/** A batch is these lines, one after another: the id, and the payment as any message carries it. */
export function encodeRow(id: string, payment: AcceptedPayment): string {
  return `["${id}",${encodePayment(payment).text}]\n`;
}

/** `acceptedAt` is in milliseconds since 1970. */
export function decodeBatch(batch: Buffer, acceptedAt: number): NewPayment[] {
  const text = batch.toString();
  const rows = text.startsWith('[') ? text.trimEnd().split('\n').map(decodeRow) : rowsOfVersion02(text);
  return rows.map(([id, payment]) => toNewPayment(payment, id, acceptedAt));
}

function decodeRow(line: string): [string, AcceptedPayment] {
  const [id, message] = JSON.parse(line) as [string, PaymentMessage];
  const payment = decodePayment(message);
  if (!payment) throw new Error('The batch was written by a later version of Paybelt');
  return [id, payment];
}

/** A batch that version 0.2 left in Redis has ten values for each payment, and a NUL after each value. */
function rowsOfVersion02(text: string): [string, AcceptedPayment][] {
  return (text.match(/(?:[^\0]*\0){10}/gy) ?? []).map((row) => {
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
    ] = row.split('\0');
    const optional = {
      currency: currency || undefined,
      metadata: entries ? Object.fromEntries(JSON.parse(entries) as [string, string][]) : undefined,
      payment_date: moment ? new Date(Number(moment)).toISOString() : undefined,
    };
    return [id, { client, first_name, last_name, payment_mode, payment_ref_no, amount, ...optional }];
  });
}
