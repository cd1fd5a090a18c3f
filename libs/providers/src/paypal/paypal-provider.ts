import type {
  Cancellation,
  Capture,
  Charge,
  ChargeRecord,
  CheckCall,
  Completion,
  FeeRecord,
  ListCall,
  ListedPeriod,
  PaymentProvider,
  ProviderAnswer,
  ProviderCall,
  ProviderRecord,
  Refund,
  RefundRecord,
  WebhookNews,
} from '#payments';
import type { StoredWebhook } from '#topology';
import { payPalDecimals } from './amounts.js';
import { PayPalApi, PayPalError, turnedAway } from './api.js';
import { recordsOfEvent } from './events.js';
import { PayPalLists } from './lists.js';
import { PayPalOrders } from './orders.js';
import { OPTION_NAMES, validateCharge } from './parameters.js';
import { BALANCES } from './paths.js';
import { PayPalRefunds } from './refunds.js';

const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;

const URLS = new Map([
  ['sandbox', 'https://api-m.sandbox.paypal.com'],
  ['live', 'https://api-m.paypal.com'],
]);

export interface PayPalOptions {
  /** The provider's name, which is also that of its webhook source. The default is `paypal`. */
  name?: string;
  clientId: string;
  clientSecret: string;
  /** `sandbox`, `live`, or the URL of a simulator or a proxy. */
  apiUrl: URL | string;
  /** The time limit of one request. The default is 10,000. */
  timeoutMs?: number;
}

export class PayPalProvider implements PaymentProvider {
  readonly name: string;
  readonly livemode?: boolean;
  readonly keyLifetimeMs = 6 * HOUR_MS;
  readonly keyLifetimesMs = { capture: 45 * DAY_MS, refund: 45 * DAY_MS };
  /** A capture stays pending for up to 30 days if the merchant has to accept it. */
  readonly reviewAfterMs = 30 * DAY_MS;
  readonly checkouts = ['hosted', 'embedded'] as const;
  readonly optionNames = OPTION_NAMES;
  readonly decimals = payPalDecimals;
  readonly validate = validateCharge;
  private readonly api: PayPalApi;
  private readonly orders: PayPalOrders;
  private readonly refunds: PayPalRefunds;
  private readonly lists: PayPalLists;

  constructor({ name = 'paypal', clientId, clientSecret, apiUrl, timeoutMs = 10_000 }: PayPalOptions) {
    const url = new URL(URLS.get(String(apiUrl)) ?? apiUrl);
    this.name = name;
    this.livemode = livemodeOf(url);
    this.api = new PayPalApi({ url, clientId, clientSecret, timeoutMs });
    this.orders = new PayPalOrders(this.api, clientId);
    this.refunds = new PayPalRefunds(this.api);
    this.lists = new PayPalLists(this.api);
  }

  async account({ signal }: ProviderCall): Promise<string | null> {
    try {
      return (await this.api.get<{ account_id?: string }>(BALANCES, signal)).account_id ?? null;
    } catch (error) {
      // Only an app with the feature Transaction Search may ask.
      if (error instanceof PayPalError && [403, 404].includes(error.statusCode)) return null;
      throw error;
    }
  }

  charge(charge: Charge, { signal }: ProviderCall): Promise<ProviderAnswer> {
    return this.orders.charge(charge, signal).catch(turnedAway);
  }

  check(charge: Charge, call: CheckCall): Promise<ProviderAnswer> {
    return this.orders.check(charge, call).catch(turnedAway);
  }

  complete(completion: Completion, { signal }: ProviderCall): Promise<ProviderAnswer> {
    return this.orders.complete(completion, signal).catch(turnedAway);
  }

  capture(capture: Capture, { signal }: ProviderCall): Promise<ProviderAnswer> {
    return this.orders.capture(capture, signal).catch(turnedAway);
  }

  cancel(cancellation: Cancellation, { signal }: ProviderCall): Promise<ProviderAnswer> {
    return this.orders.cancel(cancellation, signal).catch(turnedAway);
  }

  refund(refund: Refund, { signal }: ProviderCall): Promise<ProviderAnswer> {
    return this.refunds.refund(refund, signal).catch(turnedAway);
  }

  checkRefund(refund: Refund, { signal }: ProviderCall): Promise<ProviderAnswer> {
    return this.refunds.check(refund, signal).catch(turnedAway);
  }

  listRefunds(charge: Charge, { signal }: ProviderCall): Promise<RefundRecord[]> {
    return this.refunds.list(charge, signal);
  }

  async parseWebhook({ body }: StoredWebhook, { signal }: ProviderCall): Promise<WebhookNews[]> {
    return body?.trimStart().startsWith('{') ? recordsOfEvent(this.api, body, signal) : [];
  }

  list(period: ListedPeriod, call: ListCall): AsyncIterable<ProviderRecord> {
    return this.lists.records(period, call);
  }

  findSentWith(charge: ChargeRecord, { signal }: ProviderCall): Promise<ChargeRecord['sentWith']> {
    return this.lists.sentWith(charge, signal);
  }

  listFees(period: ListedPeriod, call: ListCall): AsyncIterable<FeeRecord> {
    return this.lists.fees(period, call);
  }
}

/** Undefined for a proxy, which may lead to either. */
function livemodeOf({ hostname }: URL): boolean | undefined {
  if (/^api(-m)?\.paypal\.com$/.test(hostname)) return true;
  return /(\.sandbox\.paypal\.com|^localhost|^127\.0\.0\.1|^\[::1\])$/.test(hostname) ? false : undefined;
}
