import { Injectable, type PipeTransform } from '@nestjs/common';
import { parseId, PaymentFinder, type WaitingPayment } from '#payments';
import { Problem } from '#platform';
import type { PaymentView } from '#topology';

export type FoundPayment = PaymentView | WaitingPayment;

/** Turns an id in the path into its payment. */
@Injectable()
export class FoundPaymentPipe implements PipeTransform<string> {
  constructor(private readonly finder: PaymentFinder) {}

  async transform(text: string): Promise<FoundPayment> {
    const id = parseId(text);
    const payment = id && (await this.finder.find(id));
    if (!payment) throw new Problem(404, 'No payment has this id');
    return payment;
  }
}
