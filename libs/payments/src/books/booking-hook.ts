import { Injectable } from '@nestjs/common';
import { PaymentHooks } from '../model/payment-hooks.js';
import { bookNewPayments } from './booking.js';

/** Books new payments in the transaction that stores them. */
@Injectable()
export class BookingHook {
  constructor(hooks: PaymentHooks) {
    hooks.register({ statements: bookNewPayments });
  }
}
