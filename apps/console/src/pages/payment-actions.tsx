import type { JSX } from 'preact';
import { change, path, WAIT } from '../api/http.js';
import type { Payment, Refund } from '../api/types.js';
import { Action, type Outcome, type Run, warning } from '../ui/action.js';
import { Field } from '../ui/form.js';
import { money, words } from '../ui/format.js';
import { explain, joinNotes } from '../ui/reasons.js';
import { isAboveZero, PaymentSummary, refundableOf } from './payment-facts.js';

export const UNDER_WAY = warning('Asked for, but not done yet. The timeline will show the outcome');

type Props = { payment: Payment };

export function PaymentActions({ payment }: Props): JSX.Element {
  const { status, redacted_at } = payment;
  const isPaid = status === 'succeeded' || status === 'recorded';
  return (
    <>
      {status === 'authorized' && <Capture payment={payment} />}
      {isPaid && isAboveZero(refundableOf(payment)) && <RefundAction payment={payment} />}
      {['authorized', 'requires_action', 'recorded'].includes(status) && <Cancel payment={payment} />}
      {!redacted_at && <Redact payment={payment} />}
    </>
  );
}

function AmountField({ all, currency }: { all: string | null; currency: string | null }): JSX.Element {
  return (
    <Field label={`Amount, up to ${money(all, currency)}`}>
      <input
        name="amount"
        required
        inputMode="decimal"
        defaultValue={money(all, currency).replace(/[^\d.]/g, '')}
      />
    </Field>
  );
}

function ReasonField(): JSX.Element {
  return (
    <Field label="Reason (optional)">
      <input name="reason" maxLength={500} />
    </Field>
  );
}

function Capture({ payment }: Props): JSX.Element {
  const run: Run = async ({ amount }) => {
    const after = await change<Partial<Payment>>(
      'POST',
      path`/payments/${payment.id}/capture`,
      { amount },
      WAIT,
    );
    return after.status === 'succeeded'
      ? `Captured ${money(after.amount_captured, payment.currency)}`
      : UNDER_WAY;
  };
  return (
    <Action label="Capture" kind="primary" ask="Capture this payment?" run={run}>
      <PaymentSummary payment={payment} />
      <AmountField all={payment.amount} currency={payment.currency} />
      <p>What you do not capture is released to the payer.</p>
    </Action>
  );
}

function RefundAction({ payment }: Props): JSX.Element {
  const run: Run = async ({ amount, reason }, key) => {
    const body = { amount, reason: reason || undefined };
    const headers = { ...WAIT, 'idempotency-key': key };
    return outcomeOf(
      await change<Partial<Refund>>('POST', path`/payments/${payment.id}/refunds`, body, headers),
    );
  };
  return (
    <Action label="Refund" ask="Refund this payment?" run={run}>
      <PaymentSummary payment={payment} />
      <AmountField all={refundableOf(payment)} currency={payment.currency} />
      <ReasonField />
      <p>
        {payment.provider ? 'The money goes back to the payer.' : 'It is only recorded: pay it out yourself.'}{' '}
        This cannot be undone.
      </p>
    </Action>
  );
}

function outcomeOf({ status = 'queued', status_reason, amount, currency }: Partial<Refund>): Outcome {
  if (status === 'succeeded') return `Refunded ${money(amount, currency)}`;
  if (status === 'queued' || status === 'pending') return UNDER_WAY;
  return { text: joinNotes([`Refund: ${words(status)}`, explain(status_reason)]), tone: 'bad' };
}

function Cancel({ payment }: Props): JSX.Element {
  const run: Run = async ({ reason }) => {
    const after = await change<Partial<Payment>>(
      'POST',
      path`/payments/${payment.id}/cancel`,
      { reason: reason || undefined },
      WAIT,
    );
    return after.status === 'canceled' ? 'Canceled the payment' : UNDER_WAY;
  };
  return (
    <Action label="Cancel payment" kind="danger" ask="Cancel this payment?" run={run}>
      <PaymentSummary payment={payment} />
      <ReasonField />
      <p>
        {payment.provider ? 'It can then no longer be paid.' : 'It then no longer counts as received.'} This
        cannot be undone.
      </p>
    </Action>
  );
}

function Redact({ payment }: Props): JSX.Element {
  const run: Run = async () => {
    const after = await change<Partial<Payment>>(
      'POST',
      path`/admin/payments/${payment.id}/redact`,
      undefined,
      WAIT,
    );
    return after.redacted_at ? 'Erased the payer' : UNDER_WAY;
  };
  return (
    <Action label="Redact" kind="danger" ask="Erase the payer?" run={run}>
      <PaymentSummary payment={payment} />
      <p>
        The name and the metadata go from every copy that Paybelt keeps. Amounts stay. This cannot be undone.
      </p>
    </Action>
  );
}
