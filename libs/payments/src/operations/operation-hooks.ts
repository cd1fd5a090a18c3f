import { Injectable } from '@nestjs/common';
import type { NewPayment } from '../model/new-payment.js';
import { PaymentHooks } from '../model/payment-hooks.js';
import { type Addressed, OperationQueue } from './operation-queue.js';
import { Operation } from '../model/operation.entity.js';

/** Starts the charge of each stored payment, and erases what a redacted payment's operations say of its payer. */
@Injectable()
export class OperationHooks {
  constructor(hooks: PaymentHooks, queue: OperationQueue) {
    hooks.register({
      afterCommit: (payments) => queue.add(payments.filter(({ provider }) => provider).map(chargeOf)),
      redact: async (manager, { payment_id }) => {
        await manager.update(Operation, { payment_id }, { reason: null, metadata: null });
        await manager
          .createQueryBuilder()
          .update(Operation)
          .set({ status_reason: null })
          .where('payment_id = :payment_id AND operator IS NOT NULL', { payment_id })
          .execute();
      },
    });
  }
}

function chargeOf({ id, provider, notes }: NewPayment): Addressed {
  return { provider: provider!, message: notes?.resent ? { id, origin: 'resent' } : { id } };
}
