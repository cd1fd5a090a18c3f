import { type EntityManager, IsNull } from 'typeorm';
import { columnSql } from '#platform';
import type { NewPayment } from '../model/new-payment.js';
import { Payment } from '../model/payment.entity.js';

/** A repair brings a payment back from its provider, who was never told the payer's name or the mode. */
export const IS_REPAIRED_SQL = 'COALESCE(first_name, payer_name, payment_mode, redacted_at) IS NULL';

/** `payment_mode` is left out, because the payment is already booked without one. */
const COLUMNS = [
  'first_name',
  'last_name',
  'payer_name',
  'payment_ref_no',
  'metadata',
  'return_url',
] as const;

/** Gives a repaired row what its client has now sent again. */
export async function completeRepaired(manager: EntityManager, resent: NewPayment): Promise<void> {
  const where = { id: resent.id, redacted_at: IsNull() };
  const row = await manager.findOne(Payment, { where, lock: { mode: 'pessimistic_write' } });
  const missing = COLUMNS.filter((name) => row?.[name] === null && resent[name] !== undefined);
  if (!row || missing.length === 0) return;
  // An erasure finds a kept copy by the payment's id, and edits an UPDATE of this form.
  const values = (['id', ...missing] as const).map(
    (name) => `${name} = ${columnSql(Payment, name, resent[name]!)}`,
  );
  await manager.query(
    `UPDATE payments FORCE INDEX (PRIMARY) SET ${values.join()} WHERE payment_id IN (${row.payment_id})`,
  );
}
