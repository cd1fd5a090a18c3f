import { stringify } from 'lossless-json';
import { isJsonObject, parseJson } from '#platform';
import { CARD_NUMBER_REMOVED, hasCardNumber, removeCardNumbers } from '../model/card-number.js';

/** A valid payment may hold any digits in these, and a dead letter that is retried has to store them unchanged. */
const FREE_FIELDS = [
  'payment_ref_no',
  'amount',
  'idempotency_key',
  'metadata',
  'return_url',
  'cancel_url',
  'order_ref',
];

/** The body of a refused push with its card numbers taken out, or undefined if it has none. */
export function withoutCardNumbers(body: Buffer): Buffer | undefined {
  const fields = readFields(body);
  if (!fields) {
    const text = body.toString();
    return hasCardNumber(text) ? Buffer.from(removeCardNumbers(text)) : undefined;
  }
  const found = Object.entries(fields).filter(
    ([name, value]) =>
      !FREE_FIELDS.includes(name) && hasCardNumber(typeof value === 'string' ? value : stringify(value)!),
  );
  if (found.length === 0) return undefined;
  const removed = Object.fromEntries(found.map(([name]) => [name, CARD_NUMBER_REMOVED]));
  return Buffer.from(stringify({ ...fields, ...removed })!);
}

function readFields(body: Buffer): Record<string, unknown> | undefined {
  try {
    const json = parseJson(body);
    return isJsonObject(json) ? json : undefined;
  } catch {
    return undefined;
  }
}
