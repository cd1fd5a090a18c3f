import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { withQuery } from '../api/http.js';
import type { Total } from '../api/types.js';
import { Field, type FormValues, submitted } from '../ui/action.js';
import { count, money } from '../ui/format.js';
import { Card, Page, Status } from '../ui/page.js';
import { PagedTable } from '../ui/table.js';

export function TotalsPage(): JSX.Element {
  const [period, setPeriod] = useState<FormValues>({});
  return (
    <Page title="Totals" lead="The last 31 days, unless you choose others.">
      <Card title="By day, currency and status">
        <form class="filters" onChange={(event) => setPeriod(submitted(event))}>
          <Field label="From">
            <input name="from" type="date" />
          </Field>
          <Field label="To">
            <input name="to" type="date" />
          </Field>
        </form>
        <PagedTable<Total>
          url={withQuery('/admin/payments/totals', period)}
          rowKey={({ day, currency, status }) => `${day} ${currency} ${status}`}
          columns={[
            ['Day', ({ day }) => day, 'time'],
            ['Currency', ({ currency }) => currency ?? 'Not given'],
            ['Status', ({ status }) => <Status is={status} />],
            ['Payments', (total) => count(total.count), 'number'],
            ['Amount', ({ amount, currency }) => money(amount, currency), 'number'],
          ]}
          empty={['No payments on these days']}
        />
      </Card>
    </Page>
  );
}
