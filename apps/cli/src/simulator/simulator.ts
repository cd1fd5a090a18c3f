import { createHmac, randomBytes } from 'node:crypto';
import { EventSender } from './event-sender.js';
import { Scenario } from './scenario.js';
import {
  type HttpAnswer,
  type HttpRequest,
  type ServerOptions,
  SimulatorServer,
} from './simulator-server.js';
import { newId } from './store.js';
import { Account, unixTime } from './stripe/account.js';
import { Api } from './stripe/api.js';
import { changeDispute, openDispute } from './stripe/disputes.js';
import { AUTHENTICATION_PATH, IntentLife } from './stripe/intent-life.js';
import { Intents } from './stripe/intents.js';
import type { AnyObject, EventType, Intent, Refund, Session } from './stripe/objects.js';
import { authenticationPage, checkoutPage } from './stripe/pages.js';
import { balanceOf, payOut } from './stripe/payouts.js';
import { Refunds } from './stripe/refunds.js';
import { faultReply } from './stripe/reply.js';
import { CHECKOUT_PATH, Sessions } from './stripe/sessions.js';

export interface WebhookTarget {
  url: string;
  secret: string;
  /** Sends thin events, which name their object and do not hold it. */
  thin?: boolean;
  /** Gives each event this `context`, as an Organization's have. */
  context?: string;
}

export interface SimulatorOptions extends ServerOptions {
  /** With one that starts `sk_live_`, the simulator plays live mode. */
  secretKey?: string;
  webhook?: WebhookTarget;
}

/** Starts a stand-in, on loopback, for the calls that Paybelt makes to Stripe. */
export async function startSimulator(options: SimulatorOptions = {}): Promise<Simulator> {
  const simulator = new Simulator(options);
  await simulator.listen(options.port);
  return simulator;
}

/** The Stripe simulator. Its methods read the account and play the payer, the bank and the dashboard, in Stripe's units. */
export class Simulator extends SimulatorServer {
  readonly secretKey: string;
  /** Set its `rateLimit` or `isKeyRevoked` to have every request meet them. */
  readonly api: Api;
  readonly account: Account;
  private readonly life: IntentLife;
  private readonly intents: Intents;
  private readonly sessions: Sessions;
  private readonly refunds: Refunds;
  private target?: WebhookTarget;

  constructor({
    secretKey,
    webhook,
    stateFile,
    laterMs = 8_000,
    accountId = 'acct_simulator',
  }: SimulatorOptions) {
    super(new Scenario(laterMs, faultReply));
    this.secretKey = secretKey ?? `sk_test_${randomBytes(16).toString('hex')}`;
    const livemode = this.secretKey.includes('_live_');
    const onEvent = (type: EventType, object: AnyObject): void => this.announce(type, object);
    this.account = new Account({ id: accountId, livemode, stateFile, onEvent }, this.scenario);
    this.life = new IntentLife(this.account, () => this.url);
    this.intents = new Intents(this.account, this.life);
    this.sessions = new Sessions(this.account, this.life, () => this.url);
    this.refunds = new Refunds(this.account);
    this.api = new Api(this.account, this.intents, this.sessions, this.refunds);
    if (webhook) this.sendEventsTo(webhook);
  }

  get env(): { STRIPE_API_URL: string; STRIPE_SECRET_KEY: string } {
    return { STRIPE_API_URL: this.url, STRIPE_SECRET_KEY: this.secretKey };
  }

  /** For a receiver whose address is known only after the simulator's. */
  sendEventsTo(target: WebhookTarget): void {
    this.target = target;
    const sign = (body: string): Record<string, string> => {
      const time = unixTime();
      const signature = createHmac('sha256', target.secret).update(`${time}.${body}`).digest('hex');
      return { 'stripe-signature': `t=${time},v1=${signature}` };
    };
    this.useSender(new EventSender(target.url, sign));
  }

  intentsOf(paymentId: string): Intent[] {
    return this.account.all('payment_intent', paymentId);
  }

  sessionsOf(paymentId: string): Session[] {
    return this.account.all('checkout.session', paymentId);
  }

  refundsOf(paymentId: string): Refund[] {
    return this.intentsOf(paymentId).flatMap(({ id }) => this.account.all('refund', id));
  }

  /** How many times money moved for a payment. */
  chargesOf(paymentId: string): number {
    return this.intentsOf(paymentId).filter(({ status }) => status === 'succeeded').length;
  }

  /** The status of the payment's intent that got furthest. */
  statusOf(paymentId: string): Intent['status'] | undefined {
    return this.intentOf(paymentId)?.status;
  }

  /** By lower-case currency, after fees and payouts. */
  balance(): Record<string, number> {
    return balanceOf(this.account);
  }

  /** The payer passes or fails 3-D Secure, or tries another card. False if the intent no longer allows it. */
  authenticate(paymentId: string, succeeds = true): boolean {
    return this.life.authenticate(this.intentOf(paymentId)!, succeeds);
  }

  /** The payer submits a checkout's form, with the method of a script. False if the session is no longer open. */
  pay(paymentId: string, method = 'pm_card_visa'): boolean {
    return this.sessions.pay(this.sessionsOf(paymentId).at(-1)!, method);
  }

  /** A charge that Paybelt did not ask for. Returns the id of its intent, which the other methods take too. */
  chargeInDashboard(amount: number, currency = 'usd', description?: string): string {
    const intent = this.life.newIntent({
      amount,
      currency: currency.toLowerCase(),
      description,
      metadata: {},
    });
    this.life.attempt(intent, 'pm_card_visa', 'absent');
    return intent.id;
  }

  /** A refund that Paybelt did not ask for. False if Stripe would refuse it. */
  refundInDashboard(paymentId: string, amount: number): boolean {
    return (
      this.refunds.create({ payment_intent: this.intentOf(paymentId)!.id, amount: String(amount) }).status ===
      200
    );
  }

  cancelInDashboard(paymentId: string, reason: Intent['cancellation_reason']): void {
    this.intents.cancel(this.intentOf(paymentId)!, reason);
  }

  failRefund(refundId: string): void {
    this.refunds.fail(this.account.get('refund', refundId)!);
  }

  /** Opens the payment's first dispute, or changes its status. */
  dispute(paymentId: string, status = 'needs_response'): void {
    const [first] = this.account.all('dispute', this.intentOf(paymentId)!.id);
    if (first) this.setDispute(first.id, status);
    else this.openDispute(paymentId, undefined, status);
  }

  /** Opens another dispute, and returns its id. */
  openDispute(paymentId: string, amount?: number, status = 'needs_response'): string {
    const intent = this.intentOf(paymentId)!;
    return openDispute(this.account, intent, amount ?? intent.amount_received, status).id;
  }

  setDispute(disputeId: string, status: string): void {
    changeDispute(this.account, this.account.get('dispute', disputeId)!, status);
  }

  /** Takes a fee that belongs to no payment, and returns its id. */
  chargeFee(amount: number, currency = 'usd'): string {
    const fee = { type: 'stripe_fee', reporting_category: 'fee', amount: -amount, source: null };
    return this.account.book({ ...fee, currency: currency.toLowerCase() }).id;
  }

  /** Pays out the whole balance of a currency, and returns the payout's id. */
  payOut(currency = 'usd'): string {
    return payOut(this.account, currency.toLowerCase()).id;
  }

  /** As Stripe does to a checkout that nobody pays, and to an authorization that nobody captures. */
  expire(paymentId: string): void {
    const open = this.sessionsOf(paymentId).find(({ status }) => status === 'open');
    if (open) this.sessions.expire(open);
    else this.cancelInDashboard(paymentId, 'automatic');
  }

  /** As Stripe may after a day. */
  forgetKeys(): void {
    this.api.forgetKeys();
  }

  protected respond({ method, path, query, headers, body }: HttpRequest): HttpAnswer | undefined {
    const page = this.scenario.silentIf(query.has('silent'), () => this.page(path, query));
    if (page) return page;
    const form = method === 'POST' ? new URLSearchParams(body) : query;
    const request = { method, path, form, idempotencyKey: headers['idempotency-key'] as string | undefined };
    const reply = this.api.answer(request, headers.authorization === `Bearer ${this.secretKey}`);
    if (reply.lost) return undefined;
    return {
      status: reply.status,
      headers: {
        'content-type': 'application/json',
        'request-id': newId('req'),
        ...(reply.replayed && { 'idempotent-replayed': 'true' }),
      },
      body: JSON.stringify(reply.body),
    };
  }

  private page(path: string, query: URLSearchParams): HttpAnswer | undefined {
    const id = path.slice(path.lastIndexOf('/') + 1);
    if (path.startsWith(AUTHENTICATION_PATH)) return authenticationPage(this.account, this.life, id, query);
    return path.startsWith(CHECKOUT_PATH) ? checkoutPage(this.account, this.sessions, id, query) : undefined;
  }

  private intentOf(paymentId: string): Intent | undefined {
    const intents = this.intentsOf(paymentId);
    const sent = intents.find(
      ({ status, payment_method }) => status !== 'requires_confirmation' && payment_method,
    );
    return sent ?? intents[0] ?? this.account.get('payment_intent', paymentId);
  }

  private announce(type: EventType, object: AnyObject): void {
    const payload = this.target?.thin
      ? {
          object: 'v2.core.event',
          type: `v1.${type}`,
          created: new Date().toISOString(),
          related_object: { id: object.id, type: object.object },
        }
      : { object: 'event', type, created: unixTime(), data: { object } };
    const { livemode } = this.account.options;
    this.sendEvent({ id: newId('evt'), livemode, context: this.target?.context, ...payload });
  }
}
