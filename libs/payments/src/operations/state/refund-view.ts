import type { RefundView } from '#topology';
import type { Payment } from '../../model/payment.entity.js';
import type { Operation } from '../../model/operation.entity.js';

const [createdText, updatedText] = [isoFormatter(), isoFormatter()];

export function toRefundView(
  refund: Operation,
  payment: Pick<Payment, 'id' | 'currency' | 'payment_ref_no' | 'order_ref'> | null,
): RefundView {
  return {
    id: refund.id,
    payment: payment?.id ?? null,
    payment_ref_no: payment?.payment_ref_no ?? null,
    order_ref: payment?.order_ref ?? null,
    client: refund.client,
    status: refund.status,
    status_reason: refund.status_reason,
    amount: refund.amount,
    currency: payment?.currency ?? null,
    reason: refund.reason,
    metadata: refund.metadata,
    provider_id: refund.provider_id,
    created_at: createdText(refund.created_at),
    updated_at: updatedText(refund.updated_at),
  };
}

/** Writing out a time costs more than the rest of a view, and the refunds of one commit share their times. */
function isoFormatter(): (time: Date) => string {
  let [lastTime, lastText] = [NaN, ''];
  return (time) => {
    if (time.getTime() !== lastTime) [lastTime, lastText] = [time.getTime(), time.toISOString()];
    return lastText;
  };
}
