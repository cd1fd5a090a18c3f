import { Injectable } from '@nestjs/common';
import { type EntityManager, In, IsNull } from 'typeorm';
import { columnSql, Database, insertSql } from '#platform';
import { changeModeInSums, isInClosedBooks } from '../books/rebooking.js';
import type { NewPayment } from '../model/new-payment.js';
import { OrderAttempt, orderKey } from '../model/order-attempt.entity.js';
import { Payment } from '../model/payment.entity.js';
import { segmentOf } from '../reading/search-index/entities.js';
import { countChangesSql } from '../reading/search-index/segment-writer.js';
import { Commits } from '../storage/commits/commits.js';

/** A movement shows these, so they stay empty for a payment that is in closed books. */
const BOOKED_COLUMNS = ['payment_mode', 'payment_ref_no'] as const;
const OTHER_COLUMNS = [
  'first_name',
  'last_name',
  'payer_name',
  'metadata',
  'return_url',
  'order_ref',
] as const;

type Details = Pick<NewPayment, 'id' | 'provider'> &
  Partial<Pick<NewPayment, (typeof BOOKED_COLUMNS | typeof OTHER_COLUMNS)[number]>>;

/** A repair brings a payment back from its provider, without what only the client knows. This adds that later. */
@Injectable()
export class RepairedPayments {
  constructor(
    private readonly database: Database,
    private readonly commits: Commits,
  ) {}

  /** Fills the empty fields of those among these stored payments that are repaired ones. It is safe to repeat. */
  async fillIn(payments: readonly Details[]): Promise<void> {
    const charged = new Map(payments.filter(({ provider }) => provider).map((each) => [each.id, each]));
    if (charged.size === 0) return;
    // Every request has a mode, so only a repaired payment lacks one.
    const where = { id: In([...charged.keys()]), payment_mode: IsNull(), redacted_at: IsNull() };
    for (const { id } of await this.database.run((manager) => manager.findBy(Payment, where)))
      await this.commits.transaction((manager) => fillRow(manager, charged.get(id)!));
  }
}

async function fillRow(manager: EntityManager, details: Details): Promise<void> {
  const where = { id: details.id, redacted_at: IsNull() };
  const row = await manager.findOne(Payment, { where, lock: { mode: 'pessimistic_write' } });
  if (!row) return;
  const columns = [...OTHER_COLUMNS, ...((await isInClosedBooks(manager, row)) ? [] : BOOKED_COLUMNS)];
  const missing = columns.filter((name) => row[name] === null && details[name] !== undefined);
  if (missing.length === 0) return;
  const values = (['id', ...missing] as const).map(
    (name) => `${name} = ${columnSql(Payment, name, details[name]!)}`,
  );
  const statements = [
    // An erasure finds a kept copy by the payment's id, and edits an UPDATE of this form. The new revision refuses a
    // change that was decided on the old row, and would count the payment under no mode.
    `UPDATE payments FORCE INDEX (PRIMARY) SET ${values.join()},revision = ${row.revision + 1} WHERE payment_id IN (${row.payment_id})`,
    ...(missing.includes('order_ref') ? [await joinOrderSql(manager, row, details.order_ref!)] : []),
    ...(missing.includes('payment_mode') ? await changeModeInSums(manager, row, details.payment_mode!) : []),
    countChangesSql([segmentOf(row.payment_id)]),
  ];
  await manager.query(statements.join('; '));
}

/** The order may have admitted another payment while this one was lost. The status shows it if both have succeeded. */
async function joinOrderSql(manager: EntityManager, row: Payment, orderRef: string): Promise<string> {
  const order_key = orderKey(row.client, orderRef);
  const last = await manager.findOne(OrderAttempt, { where: { order_key }, order: { attempt: 'DESC' } });
  const attempt = {
    order_key,
    attempt: (last?.attempt ?? 0) + 1,
    payment_id: row.payment_id,
    succeeded_late: last !== null,
  };
  return insertSql(OrderAttempt, [attempt]);
}
