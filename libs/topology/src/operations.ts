import type { AuditMessage } from './audit.js';

/** The `OperationMessage`s that prompt open operations. Each provider has a queue, so that a dead one holds up no other. */
export function chargesQueue(provider: string): string {
  return `charges.${provider}`;
}

/** The incoming webhooks that a provider's `parseWebhook` reads. */
export function providerEventsQueue(provider: string): string {
  return `${provider}-events`;
}

/** An `OperationRequest` for each capture, cancellation and refund that the gateway has accepted. */
export const OPERATION_REQUESTS_QUEUE = 'operation-requests';

/** An operator's `PaymentResolution`. */
export const PAYMENT_RESOLUTIONS_QUEUE = 'payment-resolutions';

export interface OperationMessage {
  /** The operation's id. That of a charge is its payment's. */
  id: string;
  /** Absent for a charge. */
  payment?: string;
  /** The turn that it prompts. Absent for the first. */
  turn?: number;
  /** Asks for one check outside the schedule, and never sends anything. */
  recheck?: true;
  /** With a re-check for the return page: who asked, and what the page passed on. */
  refresh?: { client: string; details?: Record<string, unknown> };
  /** `sweep`: the turn had no message. Messages of earlier releases say `rebuilt` for that, or `resent`. */
  origin?: 'sweep' | 'rebuilt' | 'resent';
}

export interface ClientRequest {
  type: 'capture' | 'cancel' | 'refund';
  /** The id that the operation gets. */
  id: string;
  payment: string;
  client: string;
  /** Set if the client may change only the payments that it created. */
  ownPaymentsOnly?: true;
  amount?: string;
  reason?: string;
  metadata?: Record<string, string>;
  /** Set if a capture's id comes from an idempotency key, so that no other capture counts as the same request. */
  hasKey?: true;
  /** Its entry in the audit record, which has no status yet. */
  audit?: AuditMessage;
}

/** Asks to cancel a payment that waits for its payer, because the payment `by` is for the same order. */
export interface Supersession {
  type: 'supersede';
  payment: string;
  by: string;
}

/** An admin: the name of the client, and that of its key. Messages of earlier releases have only the second. */
export interface Operator {
  client?: string;
  operator: string;
}

export interface RefundResolution extends Operator {
  type: 'resolve_refund';
  id: string;
  payment: string;
  status: 'succeeded' | 'failed';
  reason: string;
}

/** An operator's leave to send a charge again once the provider says that it never received it. */
export interface ChargeRetry extends Operator {
  type: 'retry';
  payment: string;
}

/** Brings a payment into line with a `ProviderRecord`, as the provider's webhook would. */
export interface ProviderReport<ProviderRecord = object> {
  type: 'report';
  provider: string;
  record: ProviderRecord;
}

export type OperationRequest = ClientRequest | Supersession | RefundResolution | ChargeRetry | ProviderReport;

export interface PaymentResolution extends Operator {
  id: string;
  status: 'succeeded' | 'failed';
  reason: string;
  /** The status that the operator saw. */
  from?: string;
  /** Marks the payment as failed without waiting for the provider to confirm it. */
  force?: boolean;
}

export const OPERATION_STATUSES = [
  'queued',
  'pending',
  'succeeded',
  'failed',
  'needs_review',
  'rejected',
] as const;
export type OperationStatus = (typeof OPERATION_STATUSES)[number];

/** A stored refund as the API and events show it. */
export interface RefundView {
  id: string;
  /** The id of its payment. Null only if it was rejected because there is no such payment. */
  payment: string | null;
  /** These three are absent in the events of earlier releases. */
  payment_ref_no?: string | null;
  order_ref?: string | null;
  /** Who asked for it. Null if it was made at the provider. */
  client?: string | null;
  status: OperationStatus;
  status_reason: string | null;
  /** Null while a refund of "what is left" waits for its payment. */
  amount: string | null;
  currency: string | null;
  reason: string | null;
  metadata: Record<string, string> | null;
  provider_id: string | null;
  created_at: string;
  updated_at: string;
}
