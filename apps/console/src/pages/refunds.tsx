import type { JSX } from 'preact';
import { change, get, path, WAIT } from '../api/http.js';
import type { Loading } from '../api/queries.js';
import type { List, ListedRefund, Payment, Refund, TimelineEntry } from '../api/types.js';
import { Action, type Outcome, type Run, UNDER_WAY } from '../ui/action.js';
import { AmountField, readAmount } from '../ui/amount-field.js';
import { ReasonField } from '../ui/form.js';
import { isAboveZero, money, plural, sumOf, time, words } from '../ui/format.js';
import { Loaded } from '../ui/loaded.js';
import { Card, Status } from '../ui/page.js';
import { explain, joinNotes } from '../ui/reasons.js';
import { Table } from '../ui/table.js';
import { paidOf, PaymentSummary } from './payment-facts.js';
import { decidedByOperator, ReviewActions } from './review-actions.js';

const UNFINISHED = ['queued', 'parked', 'pending', 'needs_review'];

const isUnfinished = ({ status }: ListedRefund): boolean => UNFINISHED.includes(status);

/**
 * What no refund or dispute has taken, or may still take. `amount_refunded` is not used: the payment and its refunds are read
 * apart, so a refund that succeeds between the two reads would be counted in neither.
 */
function refundableOf(payment: Payment, refunds: ListedRefund[]): string {
  const taking = refunds.filter((refund) => refund.status === 'succeeded' || isUnfinished(refund));
  // A dispute has paid its amount back already. One in another currency counts as all of the payment.
  const disputed = payment.disputes
    .filter(({ taken }) => taken)
    .map(({ amount, currency }) => (currency === payment.currency ? amount : paidOf(payment)));
  // A refund that has no amount yet takes all that is left.
  return sumOf([paidOf(payment)], [...disputed, ...taking.map(({ amount }) => amount ?? paidOf(payment))]);
}

export function RefundAction({
  payment,
  refunds,
}: {
  payment: Payment;
  refunds: ListedRefund[];
}): JSX.Element | null {
  const { id, status, currency, provider } = payment;
  const url = path`/payments/${id}/refunds`;
  const refundable = refundableOf(payment, refunds);
  const unfinished = refunds.filter(isUnfinished).length;
  if ((status !== 'succeeded' && status !== 'recorded') || !isAboveZero(refundable)) return null;

  const run: Run = async (form, key) => {
    const amount = readAmount(form.amount);
    // The gateway would accept too large an amount, and leave a rejected refund on the record.
    const left = refundableOf(payment, (await get<List<ListedRefund>>(url)).data);
    if (isAboveZero(sumOf([amount], [left]))) {
      const most = isAboveZero(left) ? `Only ${money(left, currency)}` : 'Nothing';
      throw new Error(`${most} is left to refund, after the refunds that are made or under way`);
    }
    const body = { amount, reason: form.reason || undefined };
    return outcomeOf(await change<Partial<Refund>>('POST', url, body, { ...WAIT, 'idempotency-key': key }));
  };
  return (
    <Action label="Refund" needs="refund" ask="Refund this payment?" run={run}>
      <PaymentSummary payment={payment} />
      {unfinished > 0 && (
        <p class="notice warn">This would come on top of {plural(unfinished, 'refund')} still under way.</p>
      )}
      <AmountField all={refundable} currency={currency} />
      <ReasonField />
      <p>
        {provider ? 'The money goes back to the payer.' : 'It is only recorded: pay it out yourself.'} This
        cannot be undone.
      </p>
    </Action>
  );
}

function outcomeOf({ status = 'queued', status_reason, amount, currency }: Partial<Refund>): Outcome {
  if (status === 'succeeded') return `Refunded ${money(amount, currency)}`;
  if (status === 'queued' || status === 'pending') return UNDER_WAY;
  return { text: joinNotes([`Refund: ${words(status)}`, explain(status_reason)]), tone: 'bad' };
}

interface RefundsProps {
  query: Loading<List<ListedRefund>>;
  currency: string | null;
  entries?: TimelineEntry[];
}

export function Refunds({ query, currency, entries }: RefundsProps): JSX.Element | null {
  if (!query.data?.data.length && !query.error) return null;
  const review = (refund: ListedRefund): JSX.Element | false =>
    'created_at' in refund && (
      <ReviewActions of={refund as Refund} byOperator={decidedByOperator(entries, refund.id)} />
    );
  return (
    <Card title="Refunds">
      <Loaded query={query}>
        {({ data }) => (
          <Table
            rows={data}
            rowKey={({ id }) => id}
            columns={[
              ['Asked for', ({ created_at }) => time(created_at), 'time'],
              ['By', ({ client }) => client],
              ['Amount', ({ amount }) => (amount ? money(amount, currency) : 'All that is left'), 'number'],
              ['Status', ({ status }) => <Status is={status} />],
              [
                'Reason',
                ({ reason, status_reason }) => joinNotes([reason, explain(status_reason)]) || null,
                'wide',
              ],
              ['Actions', review, 'buttons'],
            ]}
            empty={['No refunds']}
          />
        )}
      </Loaded>
    </Card>
  );
}
