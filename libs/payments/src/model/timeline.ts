import type { RefundStatus, StoredStatus } from '#topology';
import type { AnswerStatus } from './provider.js';

export interface StatusEntry {
  type: 'status';
  from: StoredStatus | null;
  status: StoredStatus;
  by: 'intake' | 'provider' | 'webhook' | 'operator' | 'deadline' | 'client' | 'reconcile';
  reason?: string;
  operator?: string;
}

export interface CallEntry {
  type: 'provider_call';
  call: 'charge' | 'check' | 'capture' | 'cancel' | 'refund' | 'checkRefund';
  /** The id of the capture, cancellation or refund that the call was for. */
  operation?: string;
  outcome: AnswerStatus | 'unknown';
  reason?: string;
  message?: string;
  request_id?: string;
  duration_ms: number;
}

/** What a provider has reported, by webhook or in a list. */
interface Report {
  /** The provider's id of the charge, refund or dispute, and its status there. */
  provider_id?: string;
  status?: string;
  /** Why the report was not believed. */
  ignored?: string;
}

export interface WebhookEntry extends Report {
  type: 'webhook';
  source: string;
  delivery_id: string;
  event_type: string | null;
}

/** A capture, cancellation or refund has taken a new status. */
export interface OperationEntry {
  type: 'operation';
  kind: 'capture' | 'cancel' | 'refund';
  id: string;
  status: RefundStatus;
  amount?: string;
  reason?: string;
  operator?: string;
}

/** An operator's decision could not be applied. `id` is set if it was about a refund. */
export interface RefusalEntry {
  type: 'resolution_refused';
  id?: string;
  status: 'succeeded' | 'failed' | 'pending';
  reason: string;
  operator: string;
}

/** Stored as JSON, so fields can be added but not renamed. */
export type TimelineEntry =
  | StatusEntry
  | CallEntry
  | WebhookEntry
  | OperationEntry
  | RefusalEntry
  | { type: 'charge_started' }
  | { type: 'operation_started'; id: string }
  | { type: 'provider_id'; provider_id: string }
  | ({ type: 'reconciled' } & Report)
  | { type: 'redacted' }
  | { type: 'dispute'; status: string; amount: string; reason: string | null };
