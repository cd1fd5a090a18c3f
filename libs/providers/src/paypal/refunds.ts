import {
  type Charge,
  type ProviderAnswer,
  ProviderError,
  type Refund as RefundRequest,
  type RefundRecord,
} from '#payments';
import { toPayPalAmount } from './amounts.js';
import { answerOfRefund, recordOfRefund } from './answers.js';
import { isRefusal, type PayPalApi } from './api.js';
import type { Capture, Order, Refund } from './objects.js';
import { CAPTURES, ORDERS, REFUNDS } from './paths.js';

/** A refund carries Paybelt's id as its key, as its `custom_id` and as its invoice, which PayPal refunds only once. */
export class PayPalRefunds {
  constructor(private readonly api: PayPalApi) {}

  async refund(refund: RefundRequest, signal: AbortSignal): Promise<ProviderAnswer> {
    const { id, charge } = refund;
    if (charge.providerId === null) return { status: 'failed', reason: 'payment_has_no_capture' };
    const amount = toPayPalAmount(refund);
    // Without an amount, PayPal would refund everything.
    if (!amount) return { status: 'failed', reason: 'amount_not_expressible' };
    try {
      const body = { amount, custom_id: id, invoice_id: id };
      return answerOfRefund(
        await this.api.post<Refund>(`${CAPTURES}/${charge.providerId}/refund`, id, body, signal),
      );
    } catch (error) {
      if (!isRefusal(error)) throw error;
      // After a restore, a client can ask again for a refund that Paybelt has forgotten and whose key has expired.
      const earlier = (await this.refundsOf(charge, signal))?.find(({ custom_id }) => custom_id === id);
      if (earlier) return answerOfRefund(earlier);
      if (error.reason === 'DUPLICATE_INVOICE_ID') throw error;
      return { status: 'failed', ...error.described };
    }
  }

  async check({ id, providerId, charge }: RefundRequest, signal: AbortSignal): Promise<ProviderAnswer> {
    if (providerId !== null)
      return answerOfRefund(await this.api.get<Refund>(`${REFUNDS}/${providerId}`, signal));
    const refunds = await this.refundsOf(charge, signal);
    // With the order gone, only sending again can tell: the key replays an earlier refund, and the invoice bars a second.
    if (!refunds)
      return {
        status: 'never_received',
        reason: 'not_listed',
        message: 'PayPal no longer lists the refunds of this order, so this one may exist',
      };
    const found = refunds.find(({ custom_id }) => custom_id === id);
    return found ? answerOfRefund(found) : { status: 'never_received' };
  }

  async list(charge: Charge, signal: AbortSignal): Promise<RefundRecord[]> {
    const refunds = await this.refundsOf(charge, signal);
    if (!refunds) throw new ProviderError('order_not_found');
    return refunds.map(recordOfRefund);
  }

  /** Only an order lists its refunds, so they are undefined if it is gone and its capture shows that there are some. */
  private async refundsOf({ providerId, data }: Charge, signal: AbortSignal): Promise<Refund[] | undefined> {
    if (providerId === null) return [];
    const capture = await this.api.get<Capture>(`${CAPTURES}/${providerId}`, signal);
    const orderId = data?.order ?? capture.supplementary_data?.related_ids?.order_id;
    const order = orderId && (await this.api.find<Order>(ORDERS, orderId, signal));
    if (order) return order.purchase_units?.flatMap(({ payments }) => payments?.refunds ?? []) ?? [];
    return capture.status === 'COMPLETED' ? [] : undefined;
  }
}
