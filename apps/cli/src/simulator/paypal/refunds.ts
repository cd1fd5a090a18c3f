import {
  type Account,
  type Amount,
  amountOf,
  type Capture,
  type Dispute,
  newId,
  type Refund,
  type Sale,
  scriptOf,
  timeOf,
  unitsOf,
} from './account.js';
import { book } from './books.js';
import { found, unprocessable } from './reply.js';
import { amountError, type Effect } from './sales.js';

export type RefundRequest = Partial<Pick<Refund, 'amount' | 'custom_id' | 'invoice_id'>>;

/** The ways in which the simulator's money goes back: refunds, reversals and lost disputes. */
export class Refunds {
  constructor(private readonly account: Account) {
    for (const sale of account.all()) for (const refund of sale.refunds) this.scheduleOutcome(sale, refund);
  }

  create(sale: Sale, capture: Capture, { amount, custom_id, invoice_id }: RefundRequest): Effect {
    if (invoice_id && sale.refunds.some((refund) => refund.invoice_id === invoice_id))
      return unprocessable('DUPLICATE_INVOICE_ID');
    if (capture.status === 'REFUNDED') return unprocessable('CAPTURE_FULLY_REFUNDED');
    if (capture.status === 'PENDING' || capture.status === 'DECLINED')
      return unprocessable('PENDING_CAPTURE');
    if (sale.disputes.some(({ status }) => status !== 'RESOLVED'))
      return unprocessable('REFUND_NOT_PERMITTED_DUE_TO_CHARGEBACK');
    const { currency_code } = capture.amount;
    amount ??= amountOf(leftOf(sale, capture), currency_code);
    const error = amountError(amount, currency_code);
    if (error) return error;
    if (unitsOf(amount) > leftOf(sale, capture)) return unprocessable('REFUND_AMOUNT_EXCEEDED');

    const refund = { ...this.newRefund(capture, amount), custom_id, invoice_id };
    this.add(sale, capture, refund);
    if (scriptOf(sale).pendingRefund) {
      this.account.save(sale, 'PAYMENT.REFUND.PENDING', refund);
      this.scheduleOutcome(sale, refund);
    } else this.settle(sale, refund);
    return () => found(refund, 201);
  }

  /** PayPal takes money back by itself, at most what is left of the capture. */
  reverse(sale: Sale, capture: Capture, units = Infinity): void {
    const amount = amountOf(-Math.min(units, leftOf(sale, capture)), capture.amount.currency_code);
    if (unitsOf(amount) === 0) return;
    const reversal: Refund = {
      ...this.newRefund(capture, amount),
      status: 'COMPLETED',
      custom_id: capture.custom_id,
    };
    this.add(sale, capture, reversal);
    book(sale, 'T1106', reversal.id, amount, capture.id);
    this.account.save(sale, 'PAYMENT.CAPTURE.REVERSED', reversal);
  }

  giveBack(sale: Sale, capture: Capture): void {
    const { amount } = sale.refunds.findLast((refund) => unitsOf(refund.amount) < 0)!;
    book(sale, 'T1202', newId(), amountOf(-unitsOf(amount), amount.currency_code), capture.id);
    this.account.save(sale);
  }

  resolveDispute(sale: Sale, dispute: Dispute, outcome: 'won' | 'lost'): void {
    const outcome_code = outcome === 'won' ? 'RESOLVED_SELLER_FAVOUR' : 'RESOLVED_BUYER_FAVOUR';
    Object.assign(dispute, {
      status: 'RESOLVED',
      dispute_outcome: { outcome_code },
      update_time: new Date().toISOString(),
    });
    this.account.save(sale, 'CUSTOMER.DISPUTE.RESOLVED', dispute);
    if (outcome === 'lost') this.reverse(sale, sale.captures.at(-1)!, unitsOf(dispute.dispute_amount));
  }

  private newRefund(capture: Capture, amount: Amount): Refund {
    const links = [{ rel: 'up', href: `${this.account.baseUrl()}/v2/payments/captures/${capture.id}` }];
    return { id: newId(), status: 'PENDING', amount, create_time: timeOf(), update_time: timeOf(), links };
  }

  private add(sale: Sale, capture: Capture, refund: Refund): void {
    sale.refunds.push(refund);
    capture.status = leftOf(sale, capture) === 0 ? 'REFUNDED' : 'PARTIALLY_REFUNDED';
  }

  private settle(sale: Sale, refund: Refund): void {
    Object.assign(refund, { status: 'COMPLETED', update_time: timeOf() });
    book(
      sale,
      'T1107',
      refund.id,
      amountOf(-unitsOf(refund.amount), refund.amount.currency_code),
      sale.captures.at(-1)!.id,
    );
    this.account.save(sale, 'PAYMENT.CAPTURE.REFUNDED', refund);
  }

  private scheduleOutcome(sale: Sale, refund: Refund): void {
    if (refund.status === 'PENDING') this.account.scenario.later(() => this.settle(sale, refund));
  }
}

function leftOf({ refunds }: Sale, capture: Capture): number {
  return refunds.reduce((left, { amount }) => left - Math.abs(unitsOf(amount)), unitsOf(capture.amount));
}
