import type Stripe from 'stripe';
import type { StoredWebhook } from '#topology';
import type {
  Cancellation,
  Capture,
  Charge,
  ChargeCall,
  CheckCall,
  PaymentProvider,
  ProviderAnswer,
  ProviderCall,
  ProviderRecord,
  Refund,
} from '../../model/provider.js';
import { stripeDecimals, validateAmount } from './amounts.js';
import { turnedAway, unknownOutcome } from './errors.js';
import { EVENT_TOPICS, recordsOfEvent } from './events.js';
import { StripeIntents } from './intents.js';
import { recordOfIntent, recordOfRefund } from './objects.js';
import { StripeRefunds } from './refunds.js';

const DAY_MS = 24 * 60 * 60_000;

export interface StripeOptions {
  secretKey: string;
  apiUrl?: URL;
  timeoutMs: number;
}

interface Client {
  stripe: Stripe;
  intents: StripeIntents;
  refunds: StripeRefunds;
}

export class StripeProvider implements PaymentProvider {
  readonly name = 'stripe';
  readonly keyLifetimeMs = DAY_MS;
  /** The slowest bank debits take about three weeks. */
  readonly reviewAfterMs = 30 * DAY_MS;
  readonly webhookTopics = EVENT_TOPICS;
  readonly decimals = stripeDecimals;
  readonly validate = validateAmount;
  private client?: Promise<Client>;

  constructor(private readonly options: StripeOptions) {}

  charge(charge: Charge, call: ChargeCall): Promise<ProviderAnswer> {
    return this.ask(({ intents }) => intents.charge(charge, call));
  }

  check(charge: Charge, call: CheckCall): Promise<ProviderAnswer> {
    return this.ask(({ intents }) => intents.check(charge, call));
  }

  capture(capture: Capture): Promise<ProviderAnswer> {
    return this.ask(({ intents }) => intents.capture(capture));
  }

  cancel(cancellation: Cancellation): Promise<ProviderAnswer> {
    return this.ask(({ intents }) => intents.cancel(cancellation));
  }

  refund(refund: Refund, call: ProviderCall): Promise<ProviderAnswer> {
    return this.ask(({ refunds }) => refunds.refund(refund, call));
  }

  checkRefund(refund: Refund): Promise<ProviderAnswer> {
    return this.ask(({ refunds }) => refunds.check(refund));
  }

  async parseWebhook({ scheme, body }: StoredWebhook): Promise<ProviderRecord[]> {
    if (scheme !== 'stripe' || body === null) return [];
    const isLive = /^[a-z]+_live_/.test(this.options.secretKey);
    return recordsOfEvent((await this.connect()).stripe, body, isLive).catch(unknownOutcome);
  }

  async *list({ from, to }: { from: Date; to: Date }): AsyncIterable<ProviderRecord> {
    const { stripe } = await this.connect();
    const created = { gte: Math.ceil(from.getTime() / 1000), lt: Math.ceil(to.getTime() / 1000) };
    const [page, retried] = [{ created, limit: 100 }, { maxNetworkRetries: 3 }];
    try {
      for await (const intent of stripe.paymentIntents.list(page, retried)) yield recordOfIntent(intent);
      for await (const refund of stripe.refunds.list(page, retried)) yield recordOfRefund(refund);
    } catch (error) {
      unknownOutcome(error);
    }
  }

  private ask(request: (client: Client) => Promise<ProviderAnswer>): Promise<ProviderAnswer> {
    return this.connect().then(request).catch(turnedAway);
  }

  /** The SDK is loaded at its first use, because it is large and the gateway never calls Stripe. */
  private connect(): Promise<Client> {
    return (this.client ??= import('stripe').then(({ default: Sdk }) => {
      const { secretKey, apiUrl, timeoutMs } = this.options;
      const stripe = new Sdk(secretKey, {
        timeout: timeoutMs,
        maxNetworkRetries: 0,
        telemetry: false,
        ...(apiUrl && addressOf(apiUrl)),
      });
      return {
        stripe,
        intents: new StripeIntents(stripe.paymentIntents),
        refunds: new StripeRefunds(stripe.refunds),
      };
    }));
  }
}

function addressOf(url: URL): { protocol: 'http' | 'https'; host: string; port: string } {
  const protocol = url.protocol === 'http:' ? 'http' : 'https';
  const host = url.hostname.replace(/^\[|\]$/g, '');
  return { protocol, host, port: url.port || (protocol === 'http' ? '80' : '443') };
}
