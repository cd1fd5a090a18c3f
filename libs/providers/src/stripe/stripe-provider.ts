import type Stripe from 'stripe';
import type {
  Cancellation,
  Capture,
  Charge,
  ChargeCall,
  CheckCall,
  FeeRecord,
  ListedPeriod,
  PaymentProvider,
  PayoutRecord,
  ProviderAnswer,
  ProviderCall,
  ProviderRecord,
  Refund,
  RefundRecord,
  WebhookNews,
} from '#payments';
import type { StoredWebhook } from '#topology';
import { stripeDecimals } from './amounts.js';
import { isStripeError, turnedAway, unknownOutcome } from './errors.js';
import { eventTopics, StripeEvents } from './events.js';
import { StripeIntents } from './intents.js';
import { StripeLists } from './lists.js';
import { OPTION_NAMES, validateCharge } from './parameters.js';
import { StripeRefunds } from './refunds.js';
import { StripeSessions } from './sessions.js';

const DAY_MS = 24 * 60 * 60_000;

export interface StripeOptions {
  /** The provider's name, which is also that of its webhook source. The default is `stripe`. */
  name?: string;
  /** A secret or a restricted key. */
  secretKey: string;
  apiUrl?: URL | string;
  /** The time limit of one request. The default is 10,000. */
  timeoutMs?: number;
  /** Takes the events of every source with the scheme `stripe`, except these. */
  allSourcesBut?: readonly string[];
}

interface Client {
  stripe: Stripe;
  intents: StripeIntents;
  sessions: StripeSessions;
  refunds: StripeRefunds;
  events: StripeEvents;
  lists: StripeLists;
}

export class StripeProvider implements PaymentProvider {
  readonly name: string;
  readonly livemode: boolean;
  readonly webhookTopics: string[];
  readonly keyLifetimeMs = DAY_MS;
  /** The slowest bank debits take about three weeks. */
  readonly reviewAfterMs = 30 * DAY_MS;
  readonly checkouts = ['hosted', 'embedded'] as const;
  readonly savesPaymentMethods = true;
  readonly optionNames = OPTION_NAMES;
  readonly decimals = stripeDecimals;
  readonly validate = validateCharge;
  private client?: Promise<Client>;

  constructor(private readonly options: StripeOptions) {
    this.name = options.name ?? 'stripe';
    this.livemode = /^[a-z]+_(org_)?live_/.test(options.secretKey);
    this.webhookTopics = eventTopics(options.allSourcesBut ? '*' : this.name);
  }

  async account(): Promise<string | null> {
    try {
      return (await (await this.connect()).stripe.accounts.retrieveCurrent()).id;
    } catch (error) {
      if (!isStripeError(error) || ![403, 404].includes(error.statusCode ?? 0)) return unknownOutcome(error);
      // A restricted key may not read its account, but the refusal names it.
      return /\bacct_\w+/.exec(error.message)?.[0] ?? null;
    }
  }

  charge(charge: Charge, call: ChargeCall): Promise<ProviderAnswer> {
    return this.ask(({ intents, sessions }) => (charge.checkout ? sessions : intents).charge(charge, call));
  }

  check(charge: Charge, call: CheckCall): Promise<ProviderAnswer> {
    return this.ask(({ intents, sessions }) => (charge.checkout ? sessions : intents).check(charge, call));
  }

  capture(capture: Capture): Promise<ProviderAnswer> {
    return this.ask(({ intents }) => intents.capture(capture));
  }

  cancel({ charge }: Cancellation): Promise<ProviderAnswer> {
    return this.ask(({ intents, sessions }) => (charge.checkout ? sessions : intents).cancel(charge));
  }

  refund(refund: Refund, call: ProviderCall): Promise<ProviderAnswer> {
    return this.ask(({ refunds }) => refunds.refund(refund, call));
  }

  checkRefund(refund: Refund): Promise<ProviderAnswer> {
    return this.ask(({ refunds }) => refunds.check(refund));
  }

  async listRefunds({ providerId }: Charge): Promise<RefundRecord[]> {
    if (providerId === null) return [];
    return (await this.connect()).refunds.list({ payment_intent: providerId }).catch(unknownOutcome);
  }

  async parseWebhook({ source, scheme, body }: StoredWebhook): Promise<WebhookNews[]> {
    if (scheme !== 'stripe' || body === null || this.options.allSourcesBut?.includes(source)) return [];
    return (await this.connect()).events.read(body).catch(unknownOutcome);
  }

  list(period: ListedPeriod): AsyncIterable<ProviderRecord> {
    return this.read((lists) => lists.records(period));
  }

  listFees(period: ListedPeriod): AsyncIterable<FeeRecord> {
    return this.read((lists) => lists.fees(period));
  }

  listPayouts(period: ListedPeriod): AsyncIterable<PayoutRecord> {
    return this.read((lists) => lists.payouts(period));
  }

  private ask(request: (client: Client) => Promise<ProviderAnswer>): Promise<ProviderAnswer> {
    return this.connect().then(request).catch(turnedAway);
  }

  private async *read<Item>(list: (lists: StripeLists) => AsyncIterable<Item>): AsyncIterable<Item> {
    try {
      yield* list((await this.connect()).lists);
    } catch (error) {
      unknownOutcome(error);
    }
  }

  /** The SDK is loaded at its first use, because it is large and the gateway never calls Stripe. */
  private connect(): Promise<Client> {
    return (this.client ??= import('stripe').then(({ default: Sdk }) => {
      const { secretKey, apiUrl, timeoutMs = 10_000 } = this.options;
      const stripe = new Sdk(secretKey, {
        timeout: timeoutMs,
        maxNetworkRetries: 0,
        telemetry: false,
        ...(apiUrl && addressOf(new URL(apiUrl))),
      });
      const [intents, refunds] = [new StripeIntents(stripe), new StripeRefunds(stripe)];
      return {
        stripe,
        intents,
        refunds,
        sessions: new StripeSessions(stripe, intents),
        events: new StripeEvents(stripe, refunds, this.livemode),
        lists: new StripeLists(stripe, refunds),
      };
    }));
  }
}

function addressOf(url: URL): { protocol: 'http' | 'https'; host: string; port: string } {
  const protocol = url.protocol === 'http:' ? 'http' : 'https';
  const host = url.hostname.replace(/^\[|\]$/g, '');
  return { protocol, host, port: url.port || (protocol === 'http' ? '80' : '443') };
}
