// What a provider's members are called with, and what they answer.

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
  /** The request's `order_ref`. A provider that keeps it lets a repair give it back. */
  orderRef?: string;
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
