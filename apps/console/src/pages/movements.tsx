import { DateTime } from 'luxon';
import type { JSX } from 'preact';
import { Link } from 'wouter-preact';
import { change, download, path, type Query, withQuery } from '../api/http.js';
import { useGet } from '../api/queries.js';
import type { Books, Movement } from '../api/types.js';
import { Action, type Run } from '../ui/action.js';
import { useAddress } from '../ui/address.js';
import { AddressForm, Choices, Field, PeriodFields, TextFilters, withZone, zoneOf } from '../ui/form.js';
import { money, time, words } from '../ui/format.js';
import { Card, Page } from '../ui/page.js';
import { PagedTable } from '../ui/table.js';
import { ZONE } from '../ui/zone.js';
import { MOVEMENT_KINDS, Net } from './net.js';
import { PaymentLink } from './payment-facts.js';

const TEXT_FILTERS = { currency: 'Currency', provider: 'Account', client: 'Client', payment: 'Payment' };

export function MovementsPage(): JSX.Element {
  const [params] = useAddress();
  const books = useGet<Books>('/admin/books').data;
  const names = ['kind', 'from', 'to', ...Object.keys(TEXT_FILTERS)];
  const filter = { ...Object.fromEntries(names.map((name) => [name, params[name]])), tz: zoneOf(params) };
  const closed = books?.through
    ? `The books are closed through ${books.through} (${books.tz}).`
    : 'No period is closed.';
  return (
    <Page
      title="Movements"
      lead={`Each time that money moved. ${books ? closed : ''}`}
      actions={books && <CloseBooks {...books} />}
    >
      <Card title="Filters">
        <AddressForm adjust={withZone(params)}>
          <PeriodFields />
          <Field label="Kind">
            <select name="kind">
              <Choices of={MOVEMENT_KINDS} chosen={params.kind} label={words} />
            </select>
          </Field>
          <TextFilters of={TEXT_FILTERS} />
        </AddressForm>
      </Card>
      <Net filter={filter} />
      <MovementList filter={filter} />
    </Page>
  );
}

export function MovementList({ filter }: { filter: Query }): JSX.Element {
  const exportCsv = (): Promise<string> =>
    download(withQuery('/admin/movements/export', { tz: ZONE, ...filter }), 'movements.csv').then(
      () => 'Saved movements.csv',
    );
  return (
    <Card
      title="Movements, newest first"
      actions={<Action label="Export CSV" needs="viewer" run={exportCsv} />}
    >
      <PagedTable<Movement>
        url={withQuery('/admin/movements', { ...filter, limit: '25' })}
        rowKey={({ id }) => id}
        columns={[
          ['Booked', ({ booked_at }) => time(booked_at), 'time'],
          ['Kind', ({ kind }) => words(kind)],
          ['Amount', ({ amount, currency }) => money(amount, currency), 'number'],
          ['Payment', ({ payment }) => payment && <PaymentLink id={payment} />, 'time'],
          ['Reference', ({ payment_ref_no }) => payment_ref_no],
          ['Account', ({ provider }) => provider],
          ['Payout', ({ payout }) => payout && <PayoutLink id={payout} />, 'time'],
        ]}
        empty={['No movements']}
      />
    </Card>
  );
}

export function PayoutLink({ id }: { id: string }): JSX.Element {
  return (
    <Link href={path`/payouts/${id}`} class="mono">
      {id.length > 15 ? `${id.slice(0, 14)}…` : id}
    </Link>
  );
}

function CloseBooks(books: Books): JSX.Element {
  // Periods follow one another without a gap only if all are counted in one zone.
  const tz = books.tz ?? ZONE;
  const today = DateTime.now().setZone(tz);
  const close: Run = async ({ through }) => {
    const after = await change<Books>('POST', '/admin/books/close', { through, tz });
    return `Closed the books through ${after.through}`;
  };
  return (
    <Action label="Close a period" kind="danger" ask="Close the books?" run={close}>
      <Field label={`Last day to close (${tz})`}>
        <input name="through" type="date" required max={today.minus({ days: 1 }).toISODate()!} />
      </Field>
      <p>
        The movements up to the end of that day never change again. What Paybelt learns of later is booked on
        the day that it learns of it. This cannot be undone.
      </p>
    </Action>
  );
}
