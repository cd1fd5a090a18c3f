import { DateTime } from 'luxon';
import type { JSX } from 'preact';
import { withQuery } from '../api/http.js';
import { useGet } from '../api/queries.js';
import type { List, Total } from '../api/types.js';
import { useAddress } from '../ui/address.js';
import { AddressForm, Field, PeriodFields, withZone, zoneOf } from '../ui/form.js';
import { count, money } from '../ui/format.js';
import { Loaded } from '../ui/loaded.js';
import { Card, Page, Status } from '../ui/page.js';
import { type Column, Table } from '../ui/table.js';
import { Net } from './net.js';

const CURRENCY: Column<Total> = ['Currency', ({ currency }) => currency ?? 'Not given'];
const MODE: Column<Total> = ['Mode', ({ payment_mode }) => payment_mode];

export function TotalsPage(): JSX.Element {
  const [params] = useAddress();
  const { group_by } = params;
  const tz = zoneOf(params);
  // The totals and the net must cover the same days, so neither is left to its default.
  const to = params.to ?? DateTime.now().setZone(tz).toISODate()!;
  const period = { from: params.from ?? DateTime.fromISO(to).minus({ days: 30 }).toISODate() ?? '', to, tz };
  const url = withQuery('/admin/payments/totals', { ...period, group_by });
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
      <Net filter={period} />
      <Loaded key={url} query={useGet<List<Total>>(url)}>
        {({ data }) => (
          <Card
            title="By day"
            actions={<span class="muted">Each payment on its own date, with all its refunds</span>}
          >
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
              empty={['No payments on these days']}
            />
          </Card>
        )}
      </Loaded>
    </Page>
  );
}
