import type { ComponentChildren } from 'preact';
import type { TimelineEntry } from '../api/types.js';
import { duration, money, words } from '../ui/format.js';
import { type Tone, toneOf } from '../ui/page.js';
import { explain } from '../ui/reasons.js';

export interface Step {
  at: string | null;
  tone: Tone;
  title: ComponentChildren;
  notes: (string | null | undefined)[];
}

const CALLS: Record<string, string> = {
  complete: 'Completion call',
  check: 'Status check',
  checkRefund: 'Refund check',
};

export function entryStep(entry: TimelineEntry, currency: string | null): Step {
  const { at, status = '', client, operator, ignored } = entry;
  const actor = client && operator ? `${client} (${operator})` : (client ?? operator);
  const reason = explain(entry.reason);
  const amount = entry.amount && money(entry.amount, entry.currency ?? currency);
  const step = (tone: Tone, title: string, ...notes: Step['notes']): Step => ({ at, tone, title, notes });
  switch (entry.type) {
    case 'status':
      return step(toneOf(status), words(status), `By ${actor ?? entry.by}`, reason);
    case 'operation':
      return step(
        toneOf(status),
        `${words(entry.kind!)}: ${words(status)}`,
        amount,
        actor && `By ${actor}`,
        reason,
      );
    case 'operation_started':
      return step('plain', 'About to call the provider', entry.id);
    case 'provider_id':
      return step('plain', 'The provider gave an id', entry.provider_id);
    case 'provider_call': {
      const { call = '', outcome, message, request_id, duration_ms = 0 } = entry;
      const title = CALLS[call] ?? `${words(call)} call`;
      const notes = [explain(outcome), reason, message, request_id, duration(duration_ms)];
      return step(outcome === 'unknown' ? 'warn' : 'plain', title, ...notes);
    }
    case 'webhook':
      return step(
        'plain',
        `Webhook ${ignored ? 'ignored' : 'applied'}`,
        entry.event_type,
        explain(status),
        reason,
        explain(ignored),
      );
    case 'resolution_refused':
      return step('bad', `The decision "${words(status)}" was refused`, `By ${actor}`, reason);
    case 'dispute':
      return step('bad', `Dispute: ${words(status)}`, amount, reason);
    default:
      return step('plain', words(entry.type), explain(status), reason, explain(ignored));
  }
}
