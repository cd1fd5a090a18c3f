import { Injectable } from '@nestjs/common';
import type { EntityManager } from 'typeorm';
import type { NewPayment } from './new-payment.js';
import type { Payment } from './payment.entity.js';

/**
 * Code that takes part in the processor's transactions. A transaction that is undone may be run again with
 * other payments, so a hook changes nothing outside it until `afterCommit`.
 */
export interface PaymentHook {
  /**
   * Writes in the transaction that stores these payments, once they have their rows. Each payment is committed
   * once, and rejected ones are left out. If it throws, the payments are not stored and are tried again.
   */
  write?(manager: EntityManager, payments: Payment[]): Promise<unknown>;

  /**
   * SQL that follows the INSERT in the same round trip, and so costs less than `write`. Rejected payments are
   * included. `paymentIdSql(index)` is the row number of `payments[index]`.
   */
  statements?(payments: readonly NewPayment[]): string[];

  /**
   * Runs before the payments' messages are acknowledged, and again if one is delivered again, so it is run at
   * least once for each stored payment. Rejected ones are left out.
   */
  afterCommit?(payments: readonly NewPayment[]): unknown;

  /** Erases copies of the payer, in the transaction that redacts the payment. It may run again. */
  redact?(manager: EntityManager, payment: Payment): Promise<unknown>;

  /**
   * Erases copies outside that transaction, once it has committed. If it resolves to false, a copy may be left,
   * and the redaction is repeated later.
   */
  afterRedact?(payment: Payment): Promise<boolean>;
}

/** Register a hook in a provider's constructor or `onModuleInit`. */
@Injectable()
export class PaymentHooks {
  readonly all: PaymentHook[] = [];

  register(hook: PaymentHook): void {
    this.all.push(hook);
  }
}

/** The rows of one INSERT get consecutive numbers, and the store keeps the first in this variable. */
export const FIRST_PAYMENT_ID = '@first_payment_id';

export function paymentIdSql(index: number): string {
  return `${FIRST_PAYMENT_ID} + ${index}`;
}
