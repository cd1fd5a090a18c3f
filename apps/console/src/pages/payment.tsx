import type { JSX } from 'preact';
import { Link } from 'wouter-preact';
import { path } from '../api/http.js';
import { useGet } from '../api/queries.js';
import type { List, ListedRefund, Payment, UnstoredPayment } from '../api/types.js';
import { Loaded } from '../ui/loaded.js';
import { Card, Page, Status } from '../ui/page.js';
import { DeclinedAttempts, OrderAttempts } from './attempts.js';
import { PaymentDisputes } from './disputes.js';
import { Cancel, Capture, Redact, Refresh } from './payment-actions.js';
import { amountOf, Details, PaymentBadges } from './payment-facts.js';
import { RefundAction, Refunds } from './refunds.js';
import { decidedByOperator, ReviewActions } from './review-actions.js';
import { Timeline, useStory } from './timeline.js';

export function PaymentPage({ id }: { id: string }): JSX.Element {
  const query = useGet<Payment | UnstoredPayment>(path`/payments/${id}`, 2000);
  const refunds = useGet<List<ListedRefund>>(path`/payments/${id}/refunds`, 2000);
  const story = useStory(id);
  const stored = query.data && 'payment_id' in query.data ? query.data : undefined;
  return (
    <Page
      title={stored?.amount ? amountOf(stored) : 'Payment'}
      badges={
        query.data && (
          <>
            <Status is={query.data.status} /> {stored && <PaymentBadges {...stored} />}{' '}
            {stored?.livemode === false && <Status is="test_mode" />}
          </>
        )
      }
      lead={<span class="mono">{id}</span>}
      back={['/payments', 'Payments']}
      actions={
        stored && (
          <>
            <ReviewActions of={stored} byOperator={decidedByOperator(story.events.data?.data)} />
            <Refresh payment={stored} />
            <Capture payment={stored} />
            {refunds.data && <RefundAction payment={stored} refunds={refunds.data.data} />}
            <Cancel payment={stored} />
            <Redact payment={stored} />
          </>
        )
      }
    >
      <Loaded query={query}>
        {({ status }) =>
          stored ? (
            <>
              <Refunds query={refunds} currency={stored.currency} entries={story.events.data?.data} />
              <PaymentDisputes disputes={stored.disputes} />
              {stored.checkout && <DeclinedAttempts entries={story.events.data?.data} />}
              <OrderAttempts {...stored} />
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
