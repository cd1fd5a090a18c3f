import { Injectable } from '@nestjs/common';
import { Clock, insertSql } from '#platform';
import type { NewPayment } from '../model/new-payment.js';
import { Operation } from '../model/operation.entity.js';
import { PaymentHooks, paymentIdSql } from '../model/payment-hooks.js';
import { Providers } from '../providers/providers.js';
import { OperationQueue } from './operation-queue.js';

/** Opens the charge of each new payment, and erases what a redacted payment's operations say of its payer. */
@Injectable()
export class OperationHooks {
  constructor(hooks: PaymentHooks, queue: OperationQueue, providers: Providers, clock: Clock) {
    hooks.register({
      statements: (payments) => insertCharges(payments, clock.date()),
      afterCommit: (payments) =>
        Promise.all(payments.filter(isCharged).map(({ id, provider }) => queue.prompt(provider!, { id }))),
      // Only a refresh for a provider with `complete` carries details.
      afterRedact: async (payment) =>
        !providers.named(payment.provider ?? '')?.complete || queue.withdrawRefreshes(payment),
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

function isCharged({ status }: NewPayment): boolean {
  return status === 'pending';
}

function insertCharges(payments: readonly NewPayment[], now: Date): string[] {
  if (!payments.some(isCharged)) return [];
  const places = [...payments.keys()].filter((place) => isCharged(payments[place]));
  const rows = places.map((place): Partial<Operation> => {
    const { id, provider, payment_date, charge_started_at, notes } = payments[place];
    return {
      id,
      kind: 'charge',
      status: 'pending',
      provider,
      created_at: payment_date,
      updated_at: payment_date,
      started_at: charge_started_at,
      due_at: now,
      doubt: notes?.resent && 'resent',
    };
  });
  return [insertSql(Operation, rows, { payment_id: (index) => paymentIdSql(places[index]) })];
}
