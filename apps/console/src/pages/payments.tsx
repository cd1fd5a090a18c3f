import type { JSX } from 'preact';
import { useLocation } from 'wouter-preact';
import { download, withQuery } from '../api/http.js';
import type { Payment, Refund } from '../api/types.js';
import { Action } from '../ui/action.js';
import { useAddress } from '../ui/address.js';
import { useMay } from '../ui/caller.js';
import { AddressForm, Choices, Field, PeriodFields, TextFilters, withZone, zoneOf } from '../ui/form.js';
import { money, time, words } from '../ui/format.js';
import { Card, Page, Status } from '../ui/page.js';
import { type Column, PagedTable } from '../ui/table.js';
import { amountOf, payerOf, PaymentBadges, PaymentLink } from './payment-facts.js';
import { ReviewActions } from './review-actions.js';
import { SuspectPeriods } from './suspect-periods.js';

const STATUSES: Payment['status'][] = [
  'recorded',
  'pending',
  'requires_action',
  'authorized',
  'succeeded',
  'failed',
  'canceled',
  'needs_review',
  'rejected',
];
const TEXT_FILTERS = {
  name: 'Name',
  amount: 'Amount',
  currency: 'Currency',
  payment_mode: 'Mode',
  client: 'Client',
  provider: 'Account',
  order_ref: 'Order',
};

const ID: Column<Payment> = ['Payment', ({ id }) => <PaymentLink id={id} />, 'time'];
const AMOUNT: Column<Payment> = ['Amount', amountOf, 'number'];
const PAYER: Column<Payment> = ['Payer', payerOf];
const DATE: Column<Payment> = ['Date', ({ payment_date }) => time(payment_date), 'time'];

const COLUMNS: Column<Payment>[] = [
  ID,
  AMOUNT,
  [
    'Status',
    (payment) => (
      <>
        <Status is={payment.status} /> <PaymentBadges {...payment} />
      </>
    ),
  ],
  PAYER,
  ['Reference', ({ payment_ref_no }) => payment_ref_no],
  ['Mode', ({ payment_mode }) => payment_mode],
  DATE,
];

export function PaymentsPage(): JSX.Element {
  const [{ q }] = useAddress();
  const [, navigate] = useLocation();
  const importButton = <button onClick={() => navigate('/payments/import')}>Import CSV</button>;
  return (
    <Page title="Payments" actions={useMay('admin') && importButton}>
      <AddressForm class="search" role="search">
        <input
          name="q"
          type="search"
          aria-label="Search payments"
          placeholder="Name, amount, reference, metadata value, key or id"
        />
        <button class="primary">Search</button>
      </AddressForm>
      {q ? (
        <Card title="Matches">
          <PagedTable
            url={withQuery('/admin/payments/search', { q, limit: '25' })}
            columns={COLUMNS}
            rowKey={({ id }) => id}
            empty={[
              'Nothing matches',
              'A name can be the start of its words. A reference or key must be whole.',
            ]}
          />
        </Card>
      ) : (
        <FilteredPayments />
      )}
    </Page>
  );
}

function FilteredPayments(): JSX.Element {
  const [params] = useAddress();
  const names = ['status', 'from', 'to', ...Object.keys(TEXT_FILTERS)];
  const filter = { ...Object.fromEntries(names.map((name) => [name, params[name]])), tz: zoneOf(params) };
  const exportCsv = (): Promise<string> =>
    download(withQuery('/admin/payments/export', filter), 'payments.csv').then(() => 'Saved payments.csv');
  return (
    <Card title="Newest first" actions={<Action label="Export CSV" needs="viewer" run={exportCsv} />}>
      <AddressForm adjust={withZone(params)}>
        <Field label="Status">
          <select name="status">
            <Choices of={STATUSES} chosen={params.status} label={words} />
          </select>
        </Field>
        <TextFilters of={TEXT_FILTERS} />
        <PeriodFields />
      </AddressForm>
      <PagedTable
        url={withQuery('/payments', { ...filter, limit: '25' })}
        columns={COLUMNS}
        rowKey={({ id }) => id}
        empty={
          names.some((name) => params[name])
            ? ['No payment fits these filters']
            : ['No payments yet', 'POST one to /payments, or run "paybelt demo".']
        }
      />
    </Card>
  );
}

export function ReviewPage(): JSX.Element {
  return (
    <Page title="Needs review" lead="Paybelt does not know how these ended. The money may have moved.">
      <Card title="Payments">
        <PagedTable<Payment>
          url="/payments?status=needs_review"
          rowKey={({ id }) => id}
          columns={[
            ID,
            AMOUNT,
            PAYER,
            ['Provider id', ({ provider_id }) => provider_id, 'mono'],
            DATE,
            ['Actions', (payment) => <ReviewActions of={payment} />, 'buttons'],
          ]}
          empty={['Nothing to review', 'No payment has run out of re-checks.']}
        />
      </Card>
      <Card title="Refunds">
        <PagedTable<Refund>
          url="/admin/refunds?status=needs_review"
          param="refund_pages"
          rowKey={({ id }) => id}
          columns={[
            ['Payment', ({ payment }) => payment && <PaymentLink id={payment} />, 'time'],
            ['Amount', ({ amount, currency }) => money(amount, currency), 'number'],
            ['Reason', ({ reason }) => reason],
            ['Asked for', ({ created_at }) => time(created_at), 'time'],
            ['Actions', (refund) => <ReviewActions of={refund} />, 'buttons'],
          ]}
          empty={['No refund to review']}
        />
      </Card>
      <SuspectPeriods />
    </Page>
  );
}
