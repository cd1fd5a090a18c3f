import type { JSX } from 'preact';
import { Link } from 'wouter-preact';
import { path } from '../api/http.js';
import { type Loading, useGet } from '../api/queries.js';
import type { List, PaymentWebhooks, TimelineEntry, Webhook } from '../api/types.js';
import { duration, time } from '../ui/format.js';
import { Empty, Loaded } from '../ui/loaded.js';
import { joinNotes } from '../ui/reasons.js';
import { answerOf } from './endpoint.js';
import { entryStep, type Step } from './timeline-steps.js';

interface Story {
  events: Loading<List<TimelineEntry>>;
  webhooks: Loading<PaymentWebhooks>;
}

/** Apart from Timeline, so that it loads together with the payment and not after it. */
export function useStory(id: string): Story {
  return {
    events: useGet(path`/payments/${id}/events`, 2000),
    webhooks: useGet(path`/admin/webhooks/payments/${id}`, 2000),
  };
}

/** A payment's own events, the webhooks that named it and those sent about it, in one order. */
export function Timeline({ events, webhooks, currency }: Story & { currency: string | null }): JSX.Element {
  return (
    <Loaded query={events}>
      {({ data }) => (
        <Loaded query={webhooks}>
          {({ received, sent }) => (
            <Steps
              steps={[
                ...data.map((entry) => entryStep(entry, currency)),
                ...received.map(receivedStep),
                ...sent.flatMap(sentSteps),
              ]}
            />
          )}
        </Loaded>
      )}
    </Loaded>
  );
}

function Steps({ steps }: { steps: Step[] }): JSX.Element {
  if (steps.length === 0) return <Empty title="Nothing has happened yet" />;
  return (
    <ol class="timeline">
      {steps
        .toSorted((a, b) => Date.parse(a.at ?? '0') - Date.parse(b.at ?? '0'))
        .map(({ at, tone, title, notes }, index) => (
          <li key={index} class={tone}>
            <div>
              <strong>{title}</strong>
              <p class="muted">{joinNotes(notes)}</p>
            </div>
            <time dateTime={at ?? undefined}>{time(at)}</time>
          </li>
        ))}
    </ol>
  );
}

function receivedStep({ id, received_at, source, event_type }: Webhook): Step {
  const title = <Link href={path`/webhooks/${id}`}>Webhook from {source}</Link>;
  return { at: received_at, tone: 'info', title, notes: [event_type] };
}

function sentSteps(delivery: PaymentWebhooks['sent'][number]): Step[] {
  const { endpoint_id, url, event_type, created_at, attempt_log } = delivery;
  const link = (verb: string): JSX.Element => (
    <Link href={path`/endpoints/${endpoint_id}`}>
      {verb} {new URL(url).host}
    </Link>
  );
  if (attempt_log.length === 0)
    return [{ at: created_at, tone: 'info', title: link('Waiting to send to'), notes: [event_type] }];
  return attempt_log.map((attempt) => ({
    at: attempt.at,
    tone: attempt.succeeded ? 'good' : 'bad',
    title: link(attempt.succeeded ? 'Delivered to' : 'Not delivered to'),
    notes: [event_type, answerOf(attempt), duration(attempt.duration_ms)],
  }));
}
