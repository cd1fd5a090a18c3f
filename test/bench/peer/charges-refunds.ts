// Paybelt's refund on BullMQ: admit it against what is left, note it, send it, settle. Jobs share each statement.
import { Processor, WorkerHost } from '@nestjs/bullmq';
import type { Job } from 'bullmq';
import { escape, type RowDataPacket } from 'mysql2/promise';
import provider from '../instant-provider.js';
import { pool } from './charges-pool.js';
import { InsertBatcher } from './insert-batcher.js';
import { workerOptions } from './tuning.js';

interface Refund {
  id: string;
  payment: string;
  amount: string;
  row?: number;
  revision?: number;
  providerId?: string;
}

const timeline = (refunds: Refund[], step: number, status: string) =>
  refunds.map(({ row, revision, id }) => [
    row,
    revision! + step,
    new Date(),
    JSON.stringify({ type: 'operation', kind: 'refund', id, status }),
  ]);

/** The lock on the payments keeps workers from admitting more than was captured. */
async function admit(refunds: Refund[]) {
  const connection = await pool.getConnection();
  try {
    const ids = escape(refunds.map(({ payment }) => Buffer.from(payment.slice(4), 'hex')));
    const [[, payments]] = await connection.query<RowDataPacket[][]>(`START TRANSACTION;
      SELECT payment_id, LOWER(HEX(id)) AS digits, revision, amount - (SELECT COALESCE(SUM(amount), 0)
        FROM payment_operations WHERE payment_id = payments.payment_id AND status <> 'failed') AS refundable
      FROM payments FORCE INDEX (by_key) WHERE id IN (${ids}) AND status = 'succeeded' FOR UPDATE`);
    const byId = new Map(payments.map((payment) => [`pay_${payment.digits}`, payment]));
    const admitted = refunds.filter((refund) => {
      const payment = byId.get(refund.payment);
      if (!payment || Number(refund.amount) > Number(payment.refundable)) return false;
      payment.refundable -= Number(refund.amount);
      Object.assign(refund, { row: payment.payment_id, revision: payment.revision });
      payment.revision += 2;
      return true;
    });
    if (admitted.length === 0) return void (await connection.query('COMMIT'));
    const now = new Date();
    const operations = admitted.map(({ row, id, amount }) => [
      row,
      id,
      'refund',
      'pending',
      amount,
      now,
      now,
      now,
    ]);
    await connection.query(`INSERT INTO payment_operations (payment_id, id, kind, status, amount, created_at, updated_at, started_at)
      VALUES ${escape(operations)}; INSERT INTO payment_events VALUES ${escape(timeline(admitted, 1, 'pending'))};
      UPDATE payments SET revision = ${byRow(admitted, ({ revision }) => revision! + 2)} WHERE ${among(admitted)}; COMMIT`);
  } finally {
    connection.release();
  }
}

function settle(refunds: Refund[]) {
  const now = new Date();
  const operations = refunds.map(({ row, id, providerId }) => [
    row,
    id,
    'refund',
    'succeeded',
    providerId,
    now,
    now,
  ]);
  const sums = new Map<number | undefined, string>();
  for (const { row, amount } of refunds) sums.set(row, `${sums.get(row) ?? 0} + ${Number(amount)}`);
  return pool.query(`START TRANSACTION;
    UPDATE payments SET amount_refunded = amount_refunded + ${byRow(refunds, ({ row }) => sums.get(row)!)}
    WHERE ${among(refunds)};
    INSERT INTO payment_operations (payment_id, id, kind, status, provider_id, created_at, updated_at) VALUES ${escape(operations)}
    ON DUPLICATE KEY UPDATE status = VALUES(status), provider_id = VALUES(provider_id), updated_at = VALUES(updated_at);
    INSERT INTO payment_events VALUES ${escape(timeline(refunds, 2, 'succeeded'))}; COMMIT`);
}

const among = (refunds: Refund[]) => `payment_id IN (${refunds.map(({ row }) => row).join()})`;

/** The last refund of a payment decides its value. */
function byRow(refunds: Refund[], valueOf: (refund: Refund) => number | string) {
  const values = new Map(refunds.map((refund) => [refund.row, valueOf(refund)]));
  return `CASE payment_id ${[...values].map(([row, value]) => `WHEN ${row} THEN ${value}`).join(' ')} END`;
}

@Processor('refunds', workerOptions(process.env.REDIS_URL!))
export class RefundWorker extends WorkerHost {
  private readonly admissions = new InsertBatcher(admit);
  private readonly settlements = new InsertBatcher(settle);

  async process({ id, data }: Job) {
    const refund: Refund = { id, ...data };
    await this.admissions.add(refund);
    if (!refund.row) return;
    refund.providerId = (await provider.refund!(refund as never, undefined as never)).providerId;
    await this.settlements.add(refund);
  }
}
