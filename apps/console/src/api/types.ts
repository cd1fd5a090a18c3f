// The console's names for the API's schemas. `npm run lint` generates them from the OpenAPI document: see types.mjs.
import type { components } from '../../../../dist/apps/console/openapi.js';

type Schemas = components['schemas'];

export interface List<Row> {
  data: Row[];
  next_cursor?: string | null;
}

export type Caller = Schemas['ClientView'];
export type Permission = Caller['may'][number];
export type AuditEntry = Schemas['AuditEntryView'];

export type SystemStatus = Schemas['SystemStatusView'];
export type SuspectPeriod = Schemas['SuspectPeriodView'];
export type HistoryPoint = Schemas['HistoryPointView'];
export type Queue = Schemas['QueueView'];
export type Subscription = Schemas['SubscriptionView'];
export type Causes = Schemas['CauseSummaryView'];
export type Cause = Schemas['CauseView'];
export type DeadLetter = Schemas['DeadLetterView'];
export type Count = Schemas['CountView'];

export type Payment = Schemas['StoredPayment'];
export type UnstoredPayment = Schemas['WaitingPayment'];
export type TimelineEntry = Schemas['TimelineEntryView'];
export type Refund = Schemas['StoredRefund'];
/** One that is still only in Redis has no more than an id, a status, an amount and a client. */
export type ListedRefund = Partial<Omit<Refund, 'status'>> & { id: string; status: string };
export type Review = Schemas['ReviewStatus'];
export type Total = Schemas['Total'];
export type Account = Schemas['ProviderView'];
export type Movement = Schemas['MovementView'];
export type MovementSum = Schemas['MovementSumView'];
export type Books = Schemas['BooksView'];
export type Dispute = Schemas['DisputeView'];
export type ListedDispute = Schemas['ListedDispute'];
export type Payout = Schemas['PayoutView'];
export type ImportReport = Schemas['ImportReport'];

/** A line of the import's streamed answer, for which OpenAPI has no schema. */
export interface ImportProgress {
  phase: 'checking' | 'importing';
  done: number;
  total: number | null;
}

export type Source = Schemas['SourceView'];
export type Webhook = Schemas['WebhookView'];
export type WholeWebhook = Schemas['WebhookDetail'];
export type WebhookReplay = Schemas['WebhookReplayAnswer'];
export type PaymentWebhooks = Schemas['PaymentWebhooks'];
export type Endpoint = Schemas['EndpointView'];
export type EndpointWithSecret = Schemas['EndpointWithSecret'];
export type Attempt = Schemas['AttemptView'];
export type Delivery = Schemas['DeliveryView'];
export type Replay = Schemas['EndpointReplayAnswer'];
