import 'reflect-metadata';
import { BullModule, Processor, WorkerHost } from '@nestjs/bullmq';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { Job } from 'bullmq';
import { InsertBatcher } from './insert-batcher.js';
import { pool } from './pool.js';
import { queueOptions, workerOptions } from './tuning.js';

const { REDIS_URL } = process.env;

const INSERT = `INSERT INTO payments (id, payment_date, first_name, last_name, payment_mode, payment_ref_no, amount)
  VALUES ? ON DUPLICATE KEY UPDATE id = id`;

@Processor('payments', workerOptions(REDIS_URL!))
class PaymentsWorker extends WorkerHost {
  private readonly batcher = new InsertBatcher<unknown[]>((rows) => pool.query(INSERT, [rows]));

  async process({ id, data: { payment, acceptedAt } }: Job) {
    const { first_name, last_name, payment_mode, payment_ref_no, amount } = payment;
    const stamp = [Buffer.from(id!, 'hex'), new Date(acceptedAt)];
    await this.batcher.add([...stamp, first_name, last_name, payment_mode, payment_ref_no, amount]);
  }
}

@Module({
  imports: [BullModule.forRoot(queueOptions(REDIS_URL!)), BullModule.registerQueue({ name: 'payments' })],
  providers: [PaymentsWorker],
})
class PeerWorkerModule {}

// A sweep restarts the worker, and a job that it left active would come back in a later round.
(await NestFactory.createApplicationContext(PeerWorkerModule, { logger: ['error'] })).enableShutdownHooks();
console.log('ready');
