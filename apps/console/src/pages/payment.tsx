import type { JSX } from 'preact';
import { Link } from 'wouter-preact';
import { path } from '../api/http.js';
import { type Loading, useGet } from '../api/queries.js';
import type { List, Payment, Refund, TimelineEntry, UnstoredPayment } from '../api/types.js';
import { money, time } from '../ui/format.js';
import { Loaded } from '../ui/loaded.js';
import { Card, Page, Status } from '../ui/page.js';
import { explain, joinNotes } from '../ui/reasons.js';
import { Table } from '../ui/table.js';
import { PaymentActions } from './payment-actions.js';
import { Details, PaymentBadges } from './payment-facts.js';
import { ReviewActions } from './review-actions.js';
import { Timeline, useStory } from './timeline.js';

export function PaymentPage({ id }: { id: string }): JSX.Element {
  const query = useGet<Payment | UnstoredPayment>(path`/payments/${id}`, 2000);
  const refunds = useGet<List<Refund>>(path`/payments/${id}/refunds`, 2000);
  const story = useStory(id);
  const stored = query.data && 'payment_id' in query.data ? query.data : undefined;
  return (
    <Page
      title={stored?.amount ? money(stored.amount, stored.currency) : 'Payment'}
      badges={
        query.data && (
          <>
            <Status is={query.data.status} /> {stored && <PaymentBadges {...stored} />}
          </>
        )
      }
      lead={<span class="mono">{id}</span>}
      back={['/payments', 'Payments']}
      actions={
        stored && (
          <>
            <ReviewActions of={stored} byOperator={decidedByOperator(story.events.data?.data)} />
            <PaymentActions payment={stored} />
          </>
        )
      }
    >
      <Loaded query={query}>
        {({ status }) =>
          stored ? (
            <>
              <Refunds query={refunds} entries={story.events.data?.data} />
              <div class="split">
                <Card title="Timeline">
                  <Timeline {...story} currency={stored.currency} />
                </Card>
                <Details {...stored} />
              </div>
            </>
          ) : (
            <NotStored status={status} />
          )
        }
      </Loaded>
    </Page>
  );
}

/** Whether an operator gave the payment, or one of its refunds, its present outcome, and so may correct it. */
function decidedByOperator(entries: TimelineEntry[] = [], refund?: string): boolean {
  const last = entries.findLast(({ type, id }) =>
    refund ? type === 'operation' && id === refund : type === 'status',
  );
  return Boolean(last?.operator) && (last?.status === 'succeeded' || last?.status === 'failed');
}

function NotStored({ status }: { status: string }): JSX.Element {
  if (status !== 'parked') return <p class="notice info">It is accepted, and waits in Redis to be stored.</p>;
  return (
    <div class="notice bad">
      <p>
        It could not be stored. The cause is among the <Link href="/dead-letters">dead letters</Link>.
      </p>
    </div>
  );
}

function Refunds({
  query,
  entries,
}: {
  query: Loading<List<Refund>>;
  entries?: TimelineEntry[];
}): JSX.Element | null {
  if (!query.data?.data.length && !query.error) return null;
  return (
    <Card title="Refunds">
      <Loaded query={query}>
        {({ data }) => (
          <Table
            rows={data}
            rowKey={({ id }) => id}
            columns={[
              ['Asked for', ({ created_at }) => time(created_at), 'time'],
              ['Amount', ({ amount, currency }) => money(amount, currency), 'number'],
              ['Status', ({ status }) => <Status is={status} />],
              [
                'Reason',
                ({ reason, status_reason }) => joinNotes([reason, explain(status_reason)]) || null,
                'wide',
              ],
              [
                'Actions',
                (refund) => <ReviewActions of={refund} byOperator={decidedByOperator(entries, refund.id)} />,
                'buttons',
              ],
            ]}
            empty={['No refunds']}
          />
        )}
      </Loaded>
    </Card>
  );
}
