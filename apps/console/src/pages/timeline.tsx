import type { ComponentChildren, JSX } from 'preact';
import { Link } from 'wouter-preact';
import { path } from '../api/http.js';
import { useGet } from '../api/queries.js';
import type { Attempt, Delivery, List, PaymentEvent, Webhook } from '../api/types.js';
import { duration, time, words } from '../ui/format.js';
import { Empty, Loaded, type Loading } from '../ui/loaded.js';
import { type Tone, toneOf } from '../ui/page.js';
import { answerOf } from './endpoint.js';

interface Step {
  at: string;
  tone: Tone;
  title: ComponentChildren;
  notes: (string | null | undefined)[];
}

interface PaymentWebhooks {
  received: Webhook[];
  sent: (Delivery & { attempt_log: Attempt[] })[];
}

interface Story {
  events: Loading<List<PaymentEvent>>;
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
export function Timeline({ events, webhooks }: Story): JSX.Element {
  return (
    <Loaded query={events}>
      {({ data }) => (
        <Loaded query={webhooks}>
          {({ received, sent }) => (
            <Steps
              steps={[...data.map(eventStep), ...received.map(receivedStep), ...sent.flatMap(sentSteps)]}
            />
          )}
        </Loaded>
      )}
    </Loaded>
  );
}

function Steps({ steps }: { steps: Step[] }): JSX.Element {
  if (steps.length === 0)
    return <Empty title="Nothing has happened yet" hint="The payment waits for a processor." />;
  return (
    <ol class="timeline">
      {steps
        .toSorted((a, b) => Date.parse(a.at) - Date.parse(b.at))
        .map(({ at, tone, title, notes }, index) => (
          <li key={index} class={tone}>
            <div>
              <strong>{title}</strong>
              <p class="muted">{notes.filter(Boolean).join(' · ')}</p>
            </div>
            <time dateTime={at}>{time(at)}</time>
          </li>
        ))}
    </ol>
  );
}

function eventStep(event: PaymentEvent): Step {
  const step = (tone: Tone, title: string, ...notes: Step['notes']): Step => ({
    at: event.at,
    tone,
    title,
    notes,
  });
  switch (event.type) {
    case 'status':
      return step(
        toneOf(event.status),
        words(event.status),
        `By ${event.operator ?? event.by}`,
        event.reason,
      );
    case 'charge_started':
      return step('plain', 'Charge started');
    case 'provider_id':
      return step('plain', 'The provider gave an id', event.provider_id);
    case 'provider_call': {
      const tone = event.outcome === 'unknown' ? 'warn' : 'plain';
      const title = event.call === 'charge' ? 'Charge call' : 'Status check';
      return step(tone, title, words(event.outcome), event.reason, duration(event.duration_ms));
    }
    case 'webhook':
      return step(
        'plain',
        `Webhook ${event.ignored ? 'ignored' : 'applied'}`,
        event.event_type,
        event.ignored,
      );
    default:
      return step('plain', words((event as { type: string }).type));
  }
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
