import { Injectable } from '@nestjs/common';
import { In } from 'typeorm';
import { Batcher, columnSql, Database } from '#platform';
import { Payment } from '../../storage/payment.entity.js';
import { selectPayments } from '../../storage/select-payments.js';
import { Operation } from './operation.entity.js';
import type { PaymentState } from './payment-state.js';

export const LARGEST_BATCH = 250;

/** Reads payments with their operations. Concurrent callers share the queries. */
@Injectable()
export class PaymentStateReader {
  private readonly reads = new Batcher<string, PaymentState | undefined>(
    async (ids, { followsFailure }) => {
      // In an outage, each batch in line would otherwise wait out a time limit of its own.
      const states = await this.readAll(ids, followsFailure ? 250 : undefined);
      return ids.map((id) => states.get(id));
    },
    { maxItems: LARGEST_BATCH },
  );

  constructor(private readonly database: Database) {}

  read(paymentId: string): Promise<PaymentState | undefined> {
    return this.reads.add(paymentId);
  }

  /** The operations are read second, so if a change comes in between, the revision is stale and a write is refused. */
  readAll(paymentIds: readonly string[], timeout?: number): Promise<Map<string, PaymentState>> {
    const list = [...new Set(paymentIds)].map((id) => columnSql(Payment, 'id', id)).join();
    return this.database.run(
      async (manager) => {
        const payments = await selectPayments(manager, `WHERE id IN (${list})`);
        const byRow = new Map(
          payments.map((payment) => [payment.payment_id, { payment, operations: [] as Operation[] }]),
        );
        // Each operation has an entry on the timeline, so a payment without entries has none.
        const changed = payments.filter(({ revision }) => revision > 0).map(({ payment_id }) => payment_id);
        if (changed.length > 0) {
          const where = { payment_id: In(changed) };
          for (const operation of await manager.find(Operation, { where, order: { created_at: 'ASC' } })) {
            byRow.get(operation.payment_id)!.operations.push(operation);
          }
        }
        return new Map([...byRow.values()].map((state) => [state.payment.id, state]));
      },
      { timeout },
    );
  }
}
