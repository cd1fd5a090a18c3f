import type { JSX } from 'preact';
import { Link } from 'wouter-preact';
import { path, withQuery } from '../api/http.js';
import type { Payment } from '../api/types.js';
import { isAboveZero, money, sumOf, time, words } from '../ui/format.js';
import { Card, Facts, Status } from '../ui/page.js';
import { explain } from '../ui/reasons.js';

export function PaymentLink({ id }: { id: string }): JSX.Element {
  return (
    <Link href={path`/payments/${id}`} class="mono">
      {id.slice(0, 14)}…
    </Link>
  );
}

export function nameOf({ payer_name, first_name, last_name }: Payment): string {
  return payer_name ?? [first_name, last_name].join(' ').trim();
}

export function payerOf(payment: Payment): JSX.Element | null {
  if (payment.redacted_at) return <span class="muted">Erased</span>;
  return nameOf(payment) ? <bdi>{nameOf(payment)}</bdi> : null;
}

/** What the payer paid. After a partial capture that is less than the payment's `amount`. */
export function amountOf({ amount, amount_captured, currency }: Payment): string {
  const isPartial = isAboveZero(amount_captured) && isAboveZero(sumOf([amount ?? '0'], [amount_captured!]));
  return isPartial
    ? `${money(amount_captured, currency)} of ${money(amount, currency)}`
    : money(amount, currency);
}

export function paidOf({ amount, amount_captured }: Payment): string {
  return amount_captured ?? amount ?? '0';
}

/** Refunds and disputes leave the status alone, so they are shown beside it. */
export function PaymentBadges(payment: Payment): JSX.Element {
  const refunded = isAboveZero(payment.amount_refunded);
  const left = sumOf([paidOf(payment)], [payment.amount_refunded]);
  return (
    <>
      {refunded && <Status is={isAboveZero(left) ? 'partly_refunded' : 'refunded'} />}{' '}
      {payment.dispute && <Status is={payment.dispute.status === 'won' ? 'dispute_won' : 'disputed'} />}
    </>
  );
}

/** Names the payment in a dialog that acts on it. */
export function PaymentSummary({ payment }: { payment: Payment }): JSX.Element {
  return (
    <Facts
      of={[
        ['Amount', <strong>{amountOf(payment)}</strong>],
        ['Payer', payerOf(payment)],
        ['Reference', payment.payment_ref_no],
        ['Payment', <span class="mono">{payment.id}</span>],
      ]}
    />
  );
}

export function Details(payment: Payment): JSX.Element {
  const { currency, amount_captured, amount_refunded } = payment;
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
            'Movements',
            isAboveZero(amount_captured) ? (
              <Link href={withQuery('/movements', { payment: payment.id })}>Of this payment</Link>
            ) : null,
          ],
          ['Payer', payerOf(payment)],
          ['Reference', payment.payment_ref_no],
          ['Order', payment.order_ref],
          ['Mode', payment.payment_mode],
          ['Date', payment.payment_date && time(payment.payment_date)],
          ['Client', payment.client],
          ['Account', payment.provider],
          ['Checkout', payment.checkout && words(payment.checkout)],
          ['Provider id', payment.provider_id],
          ['Method', payment.payment_method],
          ['Saved method', payment.saved_payment_method],
          ['Customer', payment.customer],
          ...metadata.map(([name, value]): [string, string] => [`metadata.${name}`, value]),
        ]}
      />
    </Card>
  );
}
