import type { StoredStatus } from '#topology';
import type { ProviderAnswer } from './providers/provider.js';
import { canMove } from './transitions.js';

export interface StatusEntry {
  type: 'status';
  from: StoredStatus | null;
  status: StoredStatus;
  by: 'intake' | 'provider' | 'webhook' | 'operator' | 'deadline';
  reason?: string;
  operator?: string;
}

export interface CallEntry {
  type: 'provider_call';
  call: 'charge' | 'check';
  outcome: ProviderAnswer['status'] | 'unknown';
  reason?: string;
  duration_ms: number;
}

export interface WebhookEntry {
  type: 'webhook';
  source: string;
  delivery_id: string;
  event_type: string | null;
  /** Why the event was not believed. */
  ignored?: string;
}

/** Stored as JSON, so fields can be added but not renamed. */
export type TimelineEntry =
  | StatusEntry
  | CallEntry
  | WebhookEntry
  | { type: 'charge_started' }
  | { type: 'provider_id'; provider_id: string };

/** The entry for a transition, or none if the table forbids it. */
export function moveIfAllowed(from: StoredStatus, move: Omit<StatusEntry, 'type' | 'from'>): StatusEntry[] {
  return canMove(from, move.status) ? [{ type: 'status', from, ...move }] : [];
}

/** The entry for a provider's id, or none if the payment has one: the first stays for ever. */
export function providerIdIfFirst(known: string | null, offered: string | undefined): TimelineEntry[] {
  return known === null && offered !== undefined ? [{ type: 'provider_id', provider_id: offered }] : [];
}
