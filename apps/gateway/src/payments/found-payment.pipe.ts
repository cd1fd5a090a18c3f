import { Injectable, type PipeTransform } from '@nestjs/common';
import { type FoundPayment, PaymentFinder } from '#payments';

/** Turns an id in the path into its payment, whichever client sent it. */
@Injectable()
export class FoundPaymentPipe implements PipeTransform<string> {
  constructor(private readonly finder: PaymentFinder) {}

  transform(text: string): Promise<FoundPayment> {
    return this.finder.get(text);
  }
}
