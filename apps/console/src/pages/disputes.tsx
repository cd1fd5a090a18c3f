import type { JSX } from 'preact';
import { withQuery } from '../api/http.js';
import type { Dispute, ListedDispute } from '../api/types.js';
import { useAddress } from '../ui/address.js';
import { AddressForm, Choices, Field } from '../ui/form.js';
import { money, time, words } from '../ui/format.js';
import { Card, Page, Status } from '../ui/page.js';
import { explain } from '../ui/reasons.js';
import { type Column, PagedTable, Table } from '../ui/table.js';
import { PaymentLink } from './payment-facts.js';

const STATUSES = ['needs_response', 'warning_needs_response', 'under_review', 'won', 'lost'];

const COLUMNS: Column<Dispute>[] = [
  ['Amount', ({ amount, currency }) => money(amount, currency), 'number'],
  ['Status', ({ status }) => <Status is={status} />],
  ['Reason', ({ reason }) => explain(reason)],
  ["Provider's id", ({ id }) => id || null, 'mono'],
];

export function DisputesPage(): JSX.Element {
  const [{ status }] = useAddress();
  return (
    <Page title="Disputes" lead="Payments that their payers contest. Answer each at its provider.">
      <Card title="Newest first">
        <AddressForm>
          <Field label="Status">
            <select name="status">
              <Choices of={STATUSES} chosen={status} label={words} />
            </select>
          </Field>
        </AddressForm>
        <PagedTable<ListedDispute>
          url={withQuery('/admin/disputes', { status })}
          rowKey={({ payment, id }) => `${payment} ${id}`}
          columns={[
            ['Payment', ({ payment }) => <PaymentLink id={payment} />, 'time'],
            ['Opened', ({ opened_at }) => time(opened_at), 'time'],
            ['Account', ({ provider }) => provider],
            ...COLUMNS,
          ]}
          empty={[status ? 'No dispute has this status' : 'No disputes']}
        />
      </Card>
    </Page>
  );
}

export function PaymentDisputes({ disputes }: { disputes: Dispute[] }): JSX.Element | null {
  if (disputes.length === 0) return null;
  return (
    <Card title="Disputes">
      <Table rows={disputes} rowKey={({ id }) => id} columns={COLUMNS} empty={['No disputes']} />
    </Card>
  );
}
