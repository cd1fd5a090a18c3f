import type { StoredWebhook } from '#topology';

export interface Money {
  /** A decimal with four decimals, such as "78.4000". */
  amount: string;
  /** The amount in the currency's ISO 4217 minor unit, such as "7840". */
  minorUnits: string;
  /** In upper case. */
  currency: string;
}

/** `hosted` sends the payer to the provider's page, and `embedded` shows the provider's form in the shop's page. */
export type CheckoutKind = 'hosted' | 'embedded';

/** What an adapter keeps with a payment, such as an order's id. A key keeps the first value that was stored. */
export type ProviderData = Record<string, string>;

export interface Charge extends Money {
  /** The payment's id, the same on every call: send it as the provider's idempotency key or reference. */
  id: string;
  /** Empty with a `checkout`, where the payer chooses one. */
  paymentMethod: string;
  reference: string;
  metadata: Record<string, string> | null;
  /** With `manual`, only reserve the money and answer `authorized`. */
  capture: 'automatic' | 'manual';
  /** Set if the payer is present and can be asked to authenticate. */
  returnUrl: string | null;
  /** What `saveProviderId` or an earlier answer stored. */
  providerId: string | null;
  /** The `data` of the earlier answers. */
  data?: ProviderData;
  /** Answer `requires_action`, with a `redirectUrl` for `hosted` and a `clientSecret` for `embedded`. */
  checkout?: CheckoutKind;
  /** Where a payer who gives up a checkout goes. */
  cancelUrl?: string;
  /** Keep the method for later charges, and answer with `savedPaymentMethod`. */
  savePaymentMethod?: boolean;
  /** The provider's id of the payer. */
  customer?: string;
  /** The request's `provider_options`. Each key is one of the provider's `optionNames`. */
  options?: Record<string, unknown>;
}

/** A charge as the gateway sees it, before it is accepted. */
export type ChargeRequest = Pick<Charge, 'amount' | 'currency'> &
  Partial<
    Pick<Charge, 'paymentMethod' | 'capture' | 'checkout' | 'savePaymentMethod' | 'customer' | 'options'>
  >;

/** The step that makes an approved charge. */
export interface Completion {
  /** The same on every call for one approval: send it as the provider's idempotency key. */
  id: string;
  /** What the return page passed on. It comes from the payer's browser, so it proves nothing. */
  details: Record<string, unknown> | null;
  charge: Charge;
}

export interface Capture extends Money {
  /** The same on every call: send it as the provider's idempotency key. */
  id: string;
  charge: Charge;
}

export interface Cancellation {
  id: string;
  reason: string | null;
  charge: Charge;
}

export interface Refund extends Money {
  /** The same on every call: send it as the provider's idempotency key or reference. */
  id: string;
  reason: string | null;
  metadata: Record<string, string> | null;
  /** The provider's id of this refund, once an answer has given one. */
  providerId: string | null;
  charge: Charge;
}

export interface ProviderCall {
  /** Aborts at the call's time limit. */
  signal: AbortSignal;
}

export interface ChargeCall extends ProviderCall {
  /**
   * Stores the provider's id before money moves. The first id stored wins and is returned: go on with that
   * one. It rejects if the payment must no longer be charged.
   */
  saveProviderId(providerId: string): Promise<string>;
}

export interface CheckCall extends ProviderCall {
  /** Paybelt's record may have come from a backup, so a `providerId` of null does not prove that nothing was sent. */
  mayBeRestored: boolean;
}

export interface ListCall extends ProviderCall {
  /** For a list that lags: it may lack whatever happened after `time`. */
  reportCompleteUntil?(time: Date): void;
}

/** From `from` until before `to`. */
export interface ListedPeriod {
  from: Date;
  to: Date;
}

export const ANSWER_STATUSES = [
  /** The money moved. */
  'succeeded',
  /** The money did not move, and no longer can. */
  'failed',
  /** The charge was withdrawn or has expired, and can no longer be paid. */
  'canceled',
  /** The money is reserved and waits to be captured. */
  'authorized',
  /** The payer has to do something, such as 3-D Secure. */
  'requires_action',
  /** The payer has agreed, and no money moves until Paybelt calls `complete`. */
  'approved',
  /** The provider has it and has no outcome yet. */
  'processing',
  /** The provider has taken a cancellation, and tells its outcome later. */
  'canceling',
  /** The provider is sure that it has no such request, which lets it be sent again. When in doubt, throw. */
  'never_received',
  /** The provider turned this call away without acting on it, because there were too many. */
  'rate_limited',
  /** The provider turned this call away without acting on it, for a cause such as wrong credentials. */
  'unavailable',
] as const;

export type AnswerStatus = (typeof ANSWER_STATUSES)[number];

export interface ProviderAnswer {
  status: AnswerStatus;
  providerId?: string;
  /** A short code, such as a decline code. It becomes the `status_reason`. */
  reason?: string;
  /** The provider's own words, for the timeline. They must hold no secret. */
  message?: string;
  /** What the provider's support calls this request. */
  requestId?: string;
  /** With `requires_action`: what the payer's browser needs. `data` is passed on as it is. */
  nextAction?: { clientSecret?: string; redirectUrl?: string; data?: Record<string, unknown> };
  /** Added to the charge's `data`, in the commit that stores this answer. It must hold nothing personal. */
  data?: ProviderData;
  /** With `succeeded` or `authorized`: what a later charge can give as its `paymentMethod`. */
  savedPaymentMethod?: string;
  /** With `succeeded`: the decimal amount that moved, if it may be less than the charge. */
  amountCaptured?: string;
  /** With `succeeded`: when the money moved, in ISO 8601. The default is when Paybelt learns of it. */
  movedAt?: string;
}

/** An unknown outcome whose message holds no secret, and so may go on the timeline. */
export class ProviderError extends Error {
  override name = 'ProviderError';

  constructor(
    readonly reason: string,
    readonly details: { message?: string; requestId?: string; statusCode?: number } = {},
  ) {
    super(reason);
  }
}

interface RecordFields {
  /** The provider's id of this charge, refund or dispute. */
  providerId: string;
  /** Paybelt's id of the payment, if the provider kept it. */
  paymentId?: string;
  /** A decimal, such as "78.40". */
  amount: string;
  currency: string;
  reason?: string;
  /** When the provider created it, in ISO 8601. */
  createdAt?: string;
  /** When the money last moved, in ISO 8601. The default is when Paybelt learns of it. */
  movedAt?: string;
  /** Why it must not be believed. It then only goes on the timeline. */
  ignored?: string;
}

export interface ChargeRecord extends RecordFields {
  kind: 'charge';
  /** Any but `succeeded`, `failed`, `canceled` and `authorized` only makes Paybelt call `check`. */
  status: AnswerStatus;
  amountCaptured?: string;
  savedPaymentMethod?: string;
  /** What the charge was sent with, as far as the provider kept it. A repair gives it to a payment that had no row. */
  sentWith?: Partial<Pick<Charge, 'reference' | 'metadata' | 'paymentMethod'>>;
}

export interface RefundRecord extends RecordFields {
  kind: 'refund';
  status: 'succeeded' | 'failed' | 'processing';
  chargeProviderId?: string;
  /** Paybelt's id. A refund that was made at the provider has none. */
  refundId?: string;
  /** The provider took back money that was captured, and nobody asked for a refund. */
  reversal?: boolean;
}

export interface DisputeRecord extends RecordFields {
  kind: 'dispute';
  /** `needs_response`, `under_review`, `won` or `lost` where one fits, and otherwise the provider's word. */
  status: string;
  /** Whether the dispute has the amount out of the balance now. An inquiry has not, and neither has a dispute that was won. */
  withdrawn?: boolean;
  chargeProviderId?: string;
  /** When the provider saw it so, in milliseconds since 1970. An older report never replaces a newer one. */
  asOf?: number;
}

/** What the provider holds about a charge, a refund or a dispute. */
export type ProviderRecord = ChargeRecord | RefundRecord | DisputeRecord;

/** A webhook that only says that a payment has news, which `check` then fetches. */
export interface CheckRequest {
  kind: 'check';
  paymentId: string;
}

export type WebhookNews = ProviderRecord | CheckRequest;

/** A change of the provider's balance, in the balance's currency. */
export interface BalanceEntry {
  /** The provider's id of the charge, the refund, the dispute or the fee. */
  providerId: string;
  /** A signed decimal. Money in is positive, so a fee is negative unless it was given back. */
  amount: string;
  currency: string;
}

export interface FeeRecord extends BalanceEntry {
  /** In ISO 8601. */
  bookedAt: string;
  /** Both are absent for a fee that belongs to no payment. */
  chargeProviderId?: string;
  paymentId?: string;
}

export interface PayoutItem extends BalanceEntry {
  kind: 'charge' | 'refund' | 'dispute' | 'fee' | 'other';
}

export interface PayoutRecord {
  providerId: string;
  /** A decimal, which is negative if the provider drew on the bank account. */
  amount: string;
  currency: string;
  /** In ISO 8601. */
  arrivedAt: string;
  /** What it pays out, with each fee apart from its charge. Empty if the provider cannot tell. */
  items: AsyncIterable<PayoutItem>;
}

/** A call that throws or runs out of time has an unknown outcome, and a check follows. */
export interface PaymentProvider {
  /** What a payment's `provider` names: lower-case letters, digits and underscores. */
  name: string;
  /** How long the provider treats a second request with the same id as the first. With 0, none is sent twice. */
  keyLifetimeMs: number;
  /** For the operations whose keys have another lifetime. */
  keyLifetimesMs?: Partial<Record<'complete' | 'capture' | 'refund', number>>;
  /** Whether real money moves. The name then refuses credentials of the other mode. */
  livemode?: boolean;
  /** The id of the credentials' account, or null if they may not read it. The name then refuses another account. */
  account?(call: ProviderCall): Promise<string | null>;
  /** The kinds of checkout that it offers. They need `cancel`. */
  checkouts?: readonly CheckoutKind[];
  /** Whether it takes `savePaymentMethod` and `customer`. */
  savesPaymentMethods?: boolean;
  /** The keys that `provider_options` may have. None may change what is paid, or to whom. */
  optionNames?: readonly string[];
  /** How long the provider may say `processing` before a person should look. The default is REVIEW_AFTER_MS. */
  reviewAfterMs?: number;
  /** Only where the provider takes fewer decimals than ISO 4217 gives the currency. */
  decimals?(currency: string): number;
  /** Names what the provider would always refuse, so that the gateway refuses it first. */
  validate?(charge: ChargeRequest): { field: string; problem: string } | undefined;

  charge(charge: Charge, call: ChargeCall): Promise<ProviderAnswer>;
  /** Asks what became of a charge, and so also of its capture or cancellation. It never moves money. */
  check(charge: Charge, call: CheckCall): Promise<ProviderAnswer>;

  /**
   * Makes an approved charge, and answers with its state afterwards. `requires_action` means that nothing moved and
   * the payer must approve again, and `canceled` is believed only of the first call. Paybelt never has a completion and a cancellation open together, and completes
   * nothing that was canceled, so `cancel` may answer `canceled` for a charge that only `complete` could make.
   */
  complete?(completion: Completion, call: ProviderCall): Promise<ProviderAnswer>;
  /** Answers with the state of the charge afterwards. `authorized` means that the capture was refused. */
  capture?(capture: Capture, call: ProviderCall): Promise<ProviderAnswer>;
  /** Answers with the state of the charge afterwards. It must be safe to repeat. */
  cancel?(cancellation: Cancellation, call: ProviderCall): Promise<ProviderAnswer>;
  /** Needs `checkRefund`. */
  refund?(refund: Refund, call: ProviderCall): Promise<ProviderAnswer>;
  checkRefund?(refund: Refund, call: ProviderCall): Promise<ProviderAnswer>;
  /** All refunds of one charge, whoever made them. It throws if it cannot tell. */
  listRefunds?(charge: Charge, call: ProviderCall): Promise<RefundRecord[]>;

  /** The webhooks that `parseWebhook` gets, as patterns of `<source>.<type>`. The default is `<name>.#`. */
  webhookTopics?: string[];
  /** Reads a webhook whose signature was verified. A throw is retried. */
  parseWebhook?(
    webhook: StoredWebhook,
    call: ProviderCall,
  ): WebhookNews[] | undefined | Promise<WebhookNews[] | undefined>;
  /** The charges, refunds and disputes that the provider created in the period, in any order. */
  list?(period: ListedPeriod, call: ListCall): AsyncIterable<ProviderRecord>;
  /** The fees that were booked in the period. */
  listFees?(period: ListedPeriod, call: ListCall): AsyncIterable<FeeRecord>;
  /** The payouts that arrived in the period. */
  listPayouts?(period: ListedPeriod, call: ListCall): AsyncIterable<PayoutRecord>;
}
