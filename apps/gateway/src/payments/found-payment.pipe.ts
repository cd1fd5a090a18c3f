import { Injectable, type PipeTransform } from '@nestjs/common';
import { type FoundPayment, parseId, PaymentFinder } from '#payments';
import { Problem } from '#platform';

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
