// Paybelt's flow on BullMQ: store, hand over to the provider's queue, note the charge, send it, settle. Jobs
// share each statement. It is spared the totals, the events, the metrics and the provider's time limit.
import 'reflect-metadata';
import { BullModule, InjectQueue, Processor, WorkerHost } from '@nestjs/bullmq';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { Job, Queue } from 'bullmq';
import { escape, type RowDataPacket } from 'mysql2/promise';
import provider from '../instant-provider.js';
import { pool } from './charges-pool.js';
import { RefundWorker } from './charges-refunds.js';
import { InsertBatcher } from './insert-batcher.js';
import { queueOptions, workerOptions } from './tuning.js';

const { REDIS_URL } = process.env;

const INSERT = `INSERT INTO payments (id, payment_date, first_name, last_name, payment_mode, payment_ref_no,
  amount, currency, provider, payment_method, status) VALUES ? ON DUPLICATE KEY UPDATE id = id`;

function commitStep(changes: string, rows: { row: number; entries: object[] }[], firstRevision: number) {
  const now = new Date();
  const events = rows.flatMap(({ row, entries }) =>
    entries.map((entry, index) => [row, firstRevision + index, now, JSON.stringify(entry)]),
  );
  return pool.query(`START TRANSACTION;
    UPDATE payments FORCE INDEX (PRIMARY) SET ${changes}
    WHERE payment_id IN (${rows.map(({ row }) => row).join()}) AND status = 'pending';
    INSERT INTO payment_events VALUES ${escape(events)}; COMMIT`);
}

@Processor('payments', workerOptions(REDIS_URL!))
class StoreWorker extends WorkerHost {
  private readonly batcher = new InsertBatcher<{ id: string; values: unknown[] }>(async (rows) => {
    await pool.query(INSERT, [rows.map(({ values }) => values)]);
    await this.charges.addBulk(rows.map(({ id }) => ({ name: 'charge', data: {}, opts: { jobId: id } })));
  });

  constructor(@InjectQueue('charges') private readonly charges: Queue) {
    super();
  }

  async process({ id, data: { payment, acceptedAt } }: Job) {
    const { first_name, last_name, payment_mode, payment_ref_no, amount, currency, payment_method } = payment;
    const fields = [
      first_name,
      last_name,
      payment_mode,
      payment_ref_no,
      amount,
      currency,
      payment.provider,
      payment_method,
    ];
    await this.batcher.add({
      id: id!,
      values: [Buffer.from(id!, 'hex'), new Date(acceptedAt), ...fields, 'pending'],
    });
  }
}

@Processor('charges', workerOptions(REDIS_URL!))
class ChargeWorker extends WorkerHost {
  private readonly starts = new InsertBatcher<string>(async (ids) => {
    const [payments] = await pool.query<RowDataPacket[]>(
      `SELECT payment_id, id, amount, currency, payment_method FROM payments WHERE id IN (?) AND status = 'pending'`,
      [ids.map((id) => Buffer.from(id, 'hex'))],
    );
    const rows = payments.map(({ payment_id }) => ({
      row: payment_id,
      entries: [{ type: 'charge_started' }],
    }));
    if (rows.length > 0) await commitStep('charge_started_at = UTC_TIMESTAMP(3)', rows, 1);
    return new Map(payments.map((payment) => [payment.id.toString('hex'), payment]));
  });

  private readonly successes = new InsertBatcher<{ row: number; providerId?: string; entries: object[] }>(
    (rows) => {
      const branches = rows.map(({ row, providerId }) => `WHEN ${row} THEN ${escape(providerId)}`).join(' ');
      return commitStep(
        `status = 'succeeded', revision = 4, provider_id = CASE payment_id ${branches} END`,
        rows,
        2,
      );
    },
  );

  async process({ id }: Job) {
    const payment = ((await this.starts.add(id!)) as Map<string, RowDataPacket>).get(id!);
    if (!payment) return;
    const { amount, currency, payment_method: paymentMethod } = payment;
    const charge = { id: id!, amount, currency, paymentMethod, providerId: null };
    const { status, providerId } = await provider.charge(charge as never, undefined as never);
    const entries = [
      { type: 'provider_call', call: 'charge', outcome: status },
      { type: 'provider_id', provider_id: providerId },
      { type: 'status', from: 'pending', status, by: 'provider' },
    ];
    await this.successes.add({ row: payment.payment_id, providerId, entries });
  }
}

@Module({
  imports: [
    BullModule.forRoot(queueOptions(REDIS_URL!)),
    BullModule.registerQueue({ name: 'payments' }, { name: 'charges' }, { name: 'refunds' }),
  ],
  providers: [StoreWorker, ChargeWorker, RefundWorker],
})
class PeerWorkerModule {}

// A sweep restarts the worker, and a job that it left active would come back in a later round.
(await NestFactory.createApplicationContext(PeerWorkerModule, { logger: ['error'] })).enableShutdownHooks();
console.log('ready');
