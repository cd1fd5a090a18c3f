import { Injectable } from '@nestjs/common';
import { TotalsChange } from '../totals/totals-change.js';
import type { NewPayment } from '../model/new-payment.js';
import { PaymentHooks } from '../model/payment-hooks.js';

/** Counts new payments in the totals, in the transaction that stores them. */
@Injectable()
export class TotalsHook {
  constructor(hooks: PaymentHooks) {
    hooks.register({ statements: countNewPayments });
  }
}

function countNewPayments(payments: readonly NewPayment[]): string[] {
  const totals = new TotalsChange();
  for (const payment of payments) totals.countPayment(payment, 1);
  return totals.statements();
}
