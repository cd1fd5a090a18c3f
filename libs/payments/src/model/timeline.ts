import type { OperationStatus, StoredStatus } from '#topology';
import type { OperationKind } from './operation.entity.js';
import type { AnswerStatus } from './provider.js';

export interface StatusEntry {
  type: 'status';
  from: StoredStatus | null;
  status: StoredStatus;
  by: 'intake' | 'provider' | 'webhook' | 'operator' | 'deadline' | 'client' | 'reconcile';
  reason?: string;
  /** The name of the client that asked for it. */
  client?: string;
  operator?: string;
}

export interface CallEntry {
  type: 'provider_call';
  call: OperationKind | 'check' | 'checkRefund';
  /** The id of the operation that the call was for, unless that is the charge. */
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
  /** Such as the code of a decline that left a checkout open. */
  reason?: string;
  /** Why the report was not believed. */
  ignored?: string;
}

export interface WebhookEntry extends Report {
  type: 'webhook';
  source: string;
  delivery_id: string;
  event_type: string | null;
}

/** An operation other than the charge has taken a new status. */
export interface OperationEntry {
  type: 'operation';
  kind: Exclude<OperationKind, 'charge'>;
  id: string;
  status: OperationStatus;
  amount?: string;
  reason?: string;
  client?: string;
  operator?: string;
}

/** An operator's decision could not be applied. `id` is set if it was about a refund. */
export interface RefusalEntry {
  type: 'resolution_refused';
  id?: string;
  status: 'succeeded' | 'failed' | 'pending';
  reason: string;
  client?: string;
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
  | {
      type: 'dispute';
      id?: string;
      status: string;
      amount: string;
      currency?: string;
      reason: string | null;
    };
