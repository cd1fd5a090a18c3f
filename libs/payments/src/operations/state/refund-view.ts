import type { RefundView } from '#topology';
import type { Payment } from '../../storage/payment.entity.js';
import type { Operation } from './operation.entity.js';

export function toRefundView(
  refund: Operation,
  payment: Pick<Payment, 'id' | 'currency'> | null,
): RefundView {
  return {
    id: refund.id,
    payment: payment?.id ?? null,
    status: refund.status,
    status_reason: refund.status_reason,
    amount: refund.amount,
    currency: payment?.currency ?? null,
    reason: refund.reason,
    metadata: refund.metadata,
    provider_id: refund.provider_id,
    created_at: refund.created_at.toISOString(),
    updated_at: refund.updated_at.toISOString(),
  };
}
