import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { Link } from 'wouter-preact';
import { download, path, withQuery } from '../api/http.js';
import type { Payment } from '../api/types.js';
import { Action, Field, type FormValues, submitted } from '../ui/action.js';
import { money, time, words } from '../ui/format.js';
import { Card, Page, Status } from '../ui/page.js';
import { type Column, PagedTable } from '../ui/table.js';
import { payerOf, PaymentActions } from './payment.js';

const STATUSES = ['recorded', 'pending', 'succeeded', 'failed', 'needs_review'];

const ID: Column<Payment> = [
  'Payment',
  ({ id }) => <Link href={path`/payments/${id}`}>{id.slice(0, 14)}…</Link>,
  'mono',
];
const AMOUNT: Column<Payment> = ['Amount', ({ amount, currency }) => money(amount, currency), 'number'];
const PAYER: Column<Payment> = ['Payer', payerOf];
const ACCEPTED: Column<Payment> = ['Accepted', ({ payment_date }) => time(payment_date), 'time'];

const COLUMNS: Column<Payment>[] = [
  ID,
  AMOUNT,
  ['Status', ({ status }) => <Status is={status} />],
  PAYER,
  ['Reference', ({ payment_ref_no }) => payment_ref_no],
  ['Mode', ({ payment_mode }) => payment_mode],
  ACCEPTED,
];

// Outlives the page, so that the way back from a payment leads to the same list.
let last: { q: string; filter: FormValues } = { q: '', filter: {} };

export function PaymentsPage(): JSX.Element {
  const [view, setView] = useState(last);
  const { q, filter } = (last = view);
  const exportCsv = (): Promise<string> =>
    download(withQuery('/admin/payments/export', filter), 'payments.csv').then(() => 'Saved payments.csv');
  return (
    <Page title="Payments">
      <form class="search" role="search" onSubmit={(event) => setView({ filter, q: submitted(event).q })}>
        <input
          name="q"
          type="search"
          defaultValue={q}
          aria-label="Search payments"
          placeholder="Payment id, reference, idempotency key or provider id"
          onInput={(event) => event.currentTarget.value || setView({ filter, q: '' })}
        />
        <button class="primary">Search</button>
      </form>
      {q ? (
        <Card title="Matches">
          <PagedTable
            url={withQuery('/admin/payments/search', { q })}
            columns={COLUMNS}
            rowKey={({ id }) => id}
            empty={['Nothing matches', 'Give the whole id, reference or key.']}
          />
        </Card>
      ) : (
        <Card title="Newest first" actions={<Action label="Export CSV" run={exportCsv} />}>
          <Filters filter={filter} onChange={(changed) => setView({ q, filter: changed })} />
          <PagedTable
            url={withQuery('/payments', { ...filter, limit: '25' })}
            columns={COLUMNS}
            rowKey={({ id }) => id}
            empty={
              Object.values(filter).some(Boolean)
                ? ['No payment fits these filters']
                : ['No payments yet', 'POST one to /payments, or run "paybelt demo".']
            }
          />
        </Card>
      )}
    </Page>
  );
}

function Filters({
  filter,
  onChange,
}: {
  filter: FormValues;
  onChange: (filter: FormValues) => void;
}): JSX.Element {
  return (
    <form class="filters" onChange={(event) => onChange(submitted(event))} onSubmit={submitted}>
      <Field label="Status">
        <select name="status" value={filter.status ?? ''}>
          <option value="">Any</option>
          {STATUSES.map((status) => (
            <option key={status} value={status}>
              {words(status)}
            </option>
          ))}
        </select>
      </Field>
      <Field label="Mode">
        <input name="payment_mode" defaultValue={filter.payment_mode} placeholder="Any" />
      </Field>
      <Field label="From">
        <input name="from" type="date" defaultValue={filter.from} />
      </Field>
      <Field label="To">
        <input name="to" type="date" defaultValue={filter.to} />
      </Field>
    </form>
  );
}

export function ReviewPage(): JSX.Element {
  return (
    <Page title="Needs review" lead="The provider never said how these ended. The customer may have paid.">
      <Card title="Awaiting a decision">
        <PagedTable<Payment>
          url="/payments?status=needs_review"
          rowKey={({ id }) => id}
          columns={[
            ID,
            AMOUNT,
            PAYER,
            ['Provider id', ({ provider_id }) => provider_id, 'mono'],
            ACCEPTED,
            ['Actions', (payment) => <PaymentActions {...payment} />, 'buttons'],
          ]}
          empty={['Nothing to review', 'No payment has run out of re-checks.']}
        />
      </Card>
    </Page>
  );
}
