import { Injectable } from '@nestjs/common';
import { groupAlike } from '../totals/alike-payments.js';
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
  for (const { payment, moment, count, amount } of groupAlike(payments)) {
    const { currency, status, payment_mode } = payment;
    if (status !== 'rejected')
      totals.add({ moment, group: [currency, status, payment_mode], count, amounts: [amount, 0n] });
  }
  return totals.statements();
}
