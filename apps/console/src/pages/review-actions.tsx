import type { JSX } from 'preact';
import { change, path, WAIT } from '../api/http.js';
import type { Payment, Refund, Review, TimelineEntry } from '../api/types.js';
import { Action, type Run, UNDER_WAY, warning } from '../ui/action.js';
import { Field } from '../ui/form.js';
import { money, words } from '../ui/format.js';
import { Facts } from '../ui/page.js';
import { explain, joinNotes } from '../ui/reasons.js';
import { PaymentSummary } from './payment-facts.js';

const RESOLVABLE = ['pending', 'needs_review', 'failed'];

/** What an operator can do about a payment or a refund whose outcome is in doubt, or was resolved wrongly. */
export function ReviewActions({
  of,
  byOperator,
}: {
  of: Payment | Refund;
  byOperator?: boolean;
}): JSX.Element | null {
  const { id, status } = of;
  const isPayment = 'payment_id' in of;
  const noun = isPayment ? 'payment' : 'refund';
  const url = path`/admin/${`${noun}s`}/${id}`;
  const isOpen = isPayment ? of.provider && RESOLVABLE.includes(status) : status === 'needs_review';
  if (!isOpen && !byOperator) return null;

  const recheck: Run = async () => {
    const { answer } = await change<Review>('POST', `${url}/recheck`, undefined, WAIT);
    if (!answer) return UNDER_WAY;
    const notes = joinNotes([explain(answer.outcome), explain(answer.reason), answer.message]);
    return answer.outcome === 'unknown'
      ? warning(`The provider gave no answer: ${notes}`)
      : `The provider says: ${notes}`;
  };
  const resolve: Run = async (form) => {
    const after = await change<Review>('POST', `${url}/resolve`, form, WAIT);
    return after.status === status ? UNDER_WAY : `The ${noun} is now: ${words(after.status)}`;
  };
  const retry: Run = async () => {
    const after = await change<Review>('POST', `${url}/retry`, undefined, WAIT);
    return after.status === status ? UNDER_WAY : `The payment is now: ${words(after.status)}`;
  };
  const summary = isPayment ? (
    <PaymentSummary payment={of} />
  ) : (
    <Facts
      of={[
        ['Amount', <strong>{money(of.amount, of.currency)}</strong>],
        ['Refund', <span class="mono">{id}</span>],
      ]}
    />
  );
  return (
    <>
      {isOpen && <Action label="Re-check" run={recheck} />}
      {isPayment && status === 'needs_review' && (
        <Action label="Retry" ask="Send this to the provider again?" run={retry}>
          {summary}
          <p>It is sent only if the provider says that it never received it.</p>
        </Action>
      )}
      <Action label="Resolve" ask={`Resolve this ${noun} by hand`} run={resolve}>
        {summary}
        <p>Look it up at the provider first.{isPayment && ' To fail it, Paybelt cancels it there.'}</p>
        <Field label="Outcome">
          <select name="status" required>
            <option value="">Choose…</option>
            {status !== 'succeeded' && <option value="succeeded">Succeeded: the money moved</option>}
            {status !== 'failed' && <option value="failed">Failed: no money moved</option>}
          </select>
        </Field>
        <Field label="Reason">
          <input name="reason" required maxLength={500} />
        </Field>
      </Action>
    </>
  );
}

/** Whether an operator gave the payment, or one of its refunds, its present outcome, and so may correct it. */
export function decidedByOperator(entries: TimelineEntry[] = [], refund?: string): boolean {
  const last = entries.findLast(({ type, id }) =>
    refund ? type === 'operation' && id === refund : type === 'status',
  );
  return Boolean(last?.operator) && (last?.status === 'succeeded' || last?.status === 'failed');
}
