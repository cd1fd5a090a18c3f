import type { JSX } from 'preact';
import { withQuery } from '../api/http.js';
import { useGet } from '../api/queries.js';
import type { List, Total } from '../api/types.js';
import { useAddress } from '../ui/address.js';
import { AddressForm, Field, PeriodFields, withZone, zoneOf } from '../ui/form.js';
import { count, money, sumOf } from '../ui/format.js';
import { Loaded } from '../ui/loaded.js';
import { Card, Page, Status } from '../ui/page.js';
import { type Column, Table } from '../ui/table.js';

const EMPTY: [string] = ['No payments on these days'];
const CURRENCY: Column<Pick<Total, 'currency'>> = ['Currency', ({ currency }) => currency ?? 'Not given'];
const MODE: Column<Total> = ['Mode', ({ payment_mode }) => payment_mode];

export function TotalsPage(): JSX.Element {
  const [params] = useAddress();
  const { from, to, group_by } = params;
  const url = withQuery('/admin/payments/totals', { from, to, group_by, tz: zoneOf(params) });
  return (
    <Page title="Totals" lead={`Days in ${zoneOf(params)}: the last 31, unless you choose others.`}>
      <Card title="Period">
        <AddressForm adjust={withZone(params)}>
          <PeriodFields />
          <Field label="Split by">
            <select name="group_by">
              <option value="">Status</option>
              <option value="payment_mode">Status and mode</option>
            </select>
          </Field>
        </AddressForm>
      </Card>
      <Loaded key={url} query={useGet<List<Total>>(url)}>
        {({ data }) => (
          <>
            {data.length > 0 && <Sums totals={data} />}
            <Card title="By day">
              <Table<Total>
                rows={data}
                rowKey={({ day, currency, status, payment_mode }) =>
                  JSON.stringify([day, currency, status, payment_mode])
                }
                columns={[
                  ['Day', ({ day }) => day, 'time'],
                  CURRENCY,
                  ...(group_by ? [MODE] : []),
                  ['Status', ({ status }) => <Status is={status} />],
                  ['Payments', (total) => count(total.count), 'number'],
                  ['Amount', ({ amount, currency }) => money(amount, currency), 'number'],
                  ['Refunded', ({ refunded, currency }) => money(refunded, currency), 'number'],
                ]}
                empty={EMPTY}
              />
            </Card>
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Sums({ totals }: { totals: Total[] }): JSX.Element {
  const rows = [...new Set(totals.map(({ currency }) => currency))].sort().map((currency) => {
    const own = totals.filter((total) => total.currency === currency);
    const paid = own.filter(({ status }) => status === 'recorded' || status === 'succeeded');
    return {
      currency,
      payments: paid.reduce((sum, total) => sum + total.count, 0),
      received: paid.map(({ amount }) => amount),
      refunded: own.map(({ refunded }) => refunded),
    };
  });
  return (
    <Card title="By currency" actions={<span class="muted">Recorded and succeeded payments</span>}>
      <Table
        rows={rows}
        rowKey={({ currency }) => currency ?? ''}
        columns={[
          CURRENCY,
          ['Payments', ({ payments }) => count(payments), 'number'],
          ['Received', ({ received, currency }) => money(sumOf(received), currency), 'number'],
          ['Refunded', ({ refunded, currency }) => money(sumOf(refunded), currency), 'number'],
          [
            'Net',
            (row) => <strong>{money(sumOf(row.received, row.refunded), row.currency)}</strong>,
            'number',
          ],
        ]}
        empty={EMPTY}
      />
    </Card>
  );
}
