import type { StoredWebhook } from '#topology';
import type {
  Cancellation,
  Capture,
  Charge,
  ChargeCall,
  ChargeRequest,
  CheckCall,
  CheckoutKind,
  Completion,
  ListCall,
  ListedPeriod,
  ProviderAnswer,
  ProviderCall,
  Refund,
} from './provider-messages.js';
import type {
  ChargeRecord,
  FeeRecord,
  PayoutRecord,
  ProviderRecord,
  RefundRecord,
  WebhookNews,
} from './provider-records.js';

export * from './provider-messages.js';
export type * from './provider-records.js';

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
  /** What `list` leaves out of a charge's `sentWith`. A repair asks it only of a charge whose payment has no row. */
  findSentWith?(charge: ChargeRecord, call: ProviderCall): Promise<ChargeRecord['sentWith']>;
  /** The fees that were booked in the period. */
  listFees?(period: ListedPeriod, call: ListCall): AsyncIterable<FeeRecord>;
  /** The payouts that arrived in the period. */
  listPayouts?(period: ListedPeriod, call: ListCall): AsyncIterable<PayoutRecord>;
}
