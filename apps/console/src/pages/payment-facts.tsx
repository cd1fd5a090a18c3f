import type { JSX } from 'preact';
import type { Payment } from '../api/types.js';
import { money, sumOf, time, words } from '../ui/format.js';
import { Card, Facts, Status } from '../ui/page.js';
import { explain, joinNotes } from '../ui/reasons.js';

export function payerOf({ first_name, last_name, redacted_at }: Payment): JSX.Element | null {
  if (redacted_at) return <span class="muted">Erased</span>;
  return first_name || last_name ? <bdi>{[first_name, last_name].join(' ').trim()}</bdi> : null;
}

export function isAboveZero(amount?: string | null): boolean {
  return /^[\d.]*[1-9]/.test(amount ?? '');
}

/** What no refund has taken yet. One that is still under way is not counted. */
export function refundableOf({ amount, amount_captured, amount_refunded }: Payment): string {
  return sumOf([amount_captured ?? amount ?? '0'], [amount_refunded]);
}

/** Refunds and disputes leave the status alone, so they are shown beside it. */
export function PaymentBadges(payment: Payment): JSX.Element {
  const refunded = isAboveZero(payment.amount_refunded);
  return (
    <>
      {refunded && <Status is={isAboveZero(refundableOf(payment)) ? 'partly_refunded' : 'refunded'} />}{' '}
      {payment.dispute && <Status is="disputed" />}
    </>
  );
}

/** Names the payment in a dialog that acts on it. */
export function PaymentSummary({ payment }: { payment: Payment }): JSX.Element {
  return (
    <Facts
      of={[
        ['Amount', <strong>{money(payment.amount, payment.currency)}</strong>],
        ['Payer', payerOf(payment)],
        ['Reference', payment.payment_ref_no],
        ['Payment', <span class="mono">{payment.id}</span>],
      ]}
    />
  );
}

export function Details(payment: Payment): JSX.Element {
  const { currency, amount_captured, amount_refunded, dispute } = payment;
  const metadata = Object.entries(payment.metadata ?? {});
  return (
    <Card title="Details">
      <Facts
        of={[
          ['Status', words(payment.status)],
          ['Reason', explain(payment.status_reason)],
          [
            'Captured',
            payment.provider && isAboveZero(amount_captured) ? money(amount_captured, currency) : null,
          ],
          ['Refunded', isAboveZero(amount_refunded) ? money(amount_refunded, currency) : null],
          [
            'Dispute',
            dispute &&
              joinNotes([words(dispute.status), money(dispute.amount, currency), explain(dispute.reason)]),
          ],
          ['Payer', payerOf(payment)],
          ['Reference', payment.payment_ref_no],
          ['Mode', payment.payment_mode],
          ['Date', payment.payment_date && time(payment.payment_date)],
          ['Client', payment.client],
          ['Provider', payment.provider],
          ['Provider id', payment.provider_id],
          ['Method', payment.payment_method],
          ...metadata.map(([name, value]): [string, string] => [`metadata.${name}`, value]),
        ]}
      />
    </Card>
  );
}
