import type { JSX } from 'preact';
import { withQuery } from '../api/http.js';
import type { Payment, TimelineEntry } from '../api/types.js';
import { time } from '../ui/format.js';
import { Card, Status } from '../ui/page.js';
import { explain } from '../ui/reasons.js';
import { PagedTable, Table } from '../ui/table.js';
import { amountOf, PaymentLink } from './payment-facts.js';

const STILL_OPEN = ['requires_action', 'processing'];

/** Every payment for the same order. An order belongs to one client. */
export function OrderAttempts({ id, order_ref, client }: Payment): JSX.Element | null {
  if (!order_ref) return null;
  return (
    <Card title="Attempts to pay this order">
      <PagedTable<Payment>
        url={withQuery('/payments', { order_ref, client, limit: '10' })}
        param="order_pages"
        rowKey={(payment) => payment.id}
        columns={[
          [
            'Payment',
            (payment) => (payment.id === id ? 'This one' : <PaymentLink id={payment.id} />),
            'time',
          ],
          ['Date', ({ payment_date }) => time(payment_date), 'time'],
          ['Amount', amountOf, 'number'],
          ['Account', ({ provider }) => provider],
          ['Status', ({ status }) => <Status is={status} />],
          ['Reason', ({ status_reason }) => explain(status_reason)],
        ]}
        empty={['No payments']}
      />
    </Card>
  );
}

/** A payer who is declined stays in the checkout and may try again, so the payment's status does not show it. */
export function DeclinedAttempts({ entries = [] }: { entries?: TimelineEntry[] }): JSX.Element | null {
  // A check repeats the last decline, so only a webhook and a completion count.
  const declines = entries.filter(
    ({ type, call, status, outcome, reason }) =>
      reason && (type === 'webhook' || call === 'complete') && STILL_OPEN.includes(status ?? outcome ?? ''),
  );
  if (declines.length === 0) return null;
  return (
    <Card title="Declined in this checkout">
      <Table
        rows={declines}
        rowKey={(entry) => String(entries.indexOf(entry))}
        columns={[
          ['When', ({ at }) => time(at), 'time'],
          ['Reason', ({ reason }) => explain(reason), 'wide'],
        ]}
        empty={['None']}
      />
    </Card>
  );
}
