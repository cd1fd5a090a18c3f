import type { JSX } from 'preact';
import { Link } from 'wouter-preact';
import { change, get, path, WAIT, withQuery } from '../api/http.js';
import type { List, Payment } from '../api/types.js';
import { Action, type Run, UNDER_WAY } from '../ui/action.js';
import { AmountField, readAmount } from '../ui/amount-field.js';
import { showDialog } from '../ui/dialog.js';
import { ReasonField } from '../ui/form.js';
import { money, words } from '../ui/format.js';
import { nameOf, PaymentSummary } from './payment-facts.js';

type Props = { payment: Payment };

/** Resolves to the payment after the change, or only to its id and its earlier status if that takes long. */
function post(url: string, body?: object): Promise<Partial<Payment>> {
  return change('POST', url, body, WAIT);
}

export function Refresh({ payment }: Props): JSX.Element | null {
  if (payment.status !== 'requires_action') return null;
  const run: Run = async () => {
    const { payment_id, status } = await post(path`/payments/${payment.id}/refresh`);
    return payment_id ? `The payment is now: ${words(status!)}` : UNDER_WAY;
  };
  return (
    <Action label="Refresh" needs="charge" ask="Ask the provider now?" run={run}>
      <PaymentSummary payment={payment} />
      <p>If the payer has approved it, the payment goes on, and the money is taken.</p>
    </Action>
  );
}

export function Capture({ payment }: Props): JSX.Element | null {
  if (payment.status !== 'authorized') return null;
  const run: Run = async (form) => {
    const after = await post(path`/payments/${payment.id}/capture`, { amount: readAmount(form.amount) });
    return after.status === 'succeeded'
      ? `Captured ${money(after.amount_captured, payment.currency)}`
      : UNDER_WAY;
  };
  return (
    <Action label="Capture" needs="capture" kind="primary" ask="Capture this payment?" run={run}>
      <PaymentSummary payment={payment} />
      <AmountField all={payment.amount} currency={payment.currency} />
      <p>What you do not capture is released to the payer.</p>
    </Action>
  );
}

export function Cancel({ payment }: Props): JSX.Element | null {
  if (!['authorized', 'requires_action', 'recorded'].includes(payment.status)) return null;
  const run: Run = async ({ reason }) => {
    const after = await post(path`/payments/${payment.id}/cancel`, { reason: reason || undefined });
    return after.status === 'canceled' ? 'Canceled the payment' : UNDER_WAY;
  };
  return (
    <Action label="Cancel payment" needs="cancel" kind="danger" ask="Cancel this payment?" run={run}>
      <PaymentSummary payment={payment} />
      <ReasonField />
      <p>
        {payment.provider ? 'It can then no longer be paid.' : 'It then no longer counts as received.'} This
        cannot be undone.
      </p>
    </Action>
  );
}

export function Redact({ payment }: Props): JSX.Element | null {
  if (payment.redacted_at) return null;
  const run: Run = async () => {
    const after = await post(path`/admin/payments/${payment.id}/redact`);
    await pointToNamesakes(payment);
    return after.redacted_at ? "Erased the payer's name and metadata from this one payment" : UNDER_WAY;
  };
  return (
    <Action label="Redact" needs="redact" kind="danger" ask="Erase the payer from this payment?" run={run}>
      <PaymentSummary payment={payment} />
      <p>
        The name and the metadata go from every copy of this payment. Amounts stay, and so do the payer's
        other payments. This cannot be undone.
      </p>
    </Action>
  );
}

/** After the erasure the page no longer has the name, so this is the last chance to lead to the rest. */
async function pointToNamesakes(payment: Payment): Promise<void> {
  const name = nameOf(payment);
  if (!name) return;
  const mayBeOthers = await get<List<Payment>>(withQuery('/payments', { name, limit: '2' })).then(
    ({ data }) => data.some(({ id }) => id !== payment.id),
    () => true,
  );
  if (!mayBeOthers) return;
  showDialog('Other payments keep the name', (close) => (
    <>
      <p>
        Only this payment is erased. Look through the{' '}
        <Link href={withQuery('/payments', { name })}>
          payments of <bdi>{name}</bdi>
        </Link>
        , and redact each that is the same person's.
      </p>
      <div class="actions">
        <button onClick={close}>Done</button>
      </div>
    </>
  ));
}
