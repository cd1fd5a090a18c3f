import { Injectable } from '@nestjs/common';
import type { EntityManager } from 'typeorm';
import { Batcher, Database, hydrate } from '#platform';
import { selectPaymentsById } from '../../model/select-payments.js';
import { Operation } from '../../model/operation.entity.js';
import type { PaymentState } from './payment-state.js';

export const STATES_PER_BATCH = 500;

/** Reads payments with their operations. Concurrent callers share the queries. */
@Injectable()
export class PaymentStateReader {
  private readonly reads = new Batcher<string, PaymentState | undefined>(
    async (ids, { followsFailure }) => {
      // In an outage, each batch in line would otherwise wait out a time limit of its own.
      const states = await this.readAll(ids, followsFailure ? 250 : undefined);
      return ids.map((id) => states.get(id));
    },
    { maxItems: STATES_PER_BATCH },
  );

  constructor(private readonly database: Database) {}

  read(paymentId: string): Promise<PaymentState | undefined> {
    return this.reads.add(paymentId);
  }

  /** The operations are read second, so if a change comes in between, the revision is stale and a write is refused. */
  readAll(paymentIds: readonly string[], timeout?: number): Promise<Map<string, PaymentState>> {
    const read = async (manager: EntityManager): Promise<Map<string, PaymentState>> => {
      const payments = await selectPaymentsById(manager, [...new Set(paymentIds)]);
      const states = payments.map((payment) => ({ payment, operations: [] as Operation[] }));
      // Each operation but a charge has an entry on the timeline.
      const withRows = states.filter(({ payment }) => payment.revision > 0 || payment.provider !== null);
      const byRow = new Map(withRows.map(({ payment, operations }) => [payment.payment_id, operations]));
      for (const operation of await selectOperations(manager, [...byRow.keys()])) {
        byRow.get(operation.payment_id)!.push(operation);
      }
      return new Map(states.map((state) => [state.payment.id, state]));
    };
    return this.database.run(read, { timeout });
  }
}

/** Oldest first. */
async function selectOperations(manager: EntityManager, paymentRows: string[]): Promise<Operation[]> {
  if (paymentRows.length === 0) return [];
  const rows = await manager.query<Record<string, unknown>[]>(
    `SELECT * FROM payment_operations FORCE INDEX (PRIMARY) WHERE payment_id IN (${paymentRows.join()})`,
  );
  return hydrate(manager, Operation, rows).sort((a, b) => +a.created_at - +b.created_at);
}
