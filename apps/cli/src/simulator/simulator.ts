import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { Account, newId } from './account.js';
import { Api, wrongKeyReply } from './api.js';
import { EventSender, type WebhookTarget } from './event-sender.js';
import { Intents } from './intents.js';
import type { Intent, Refund } from './objects.js';
import { Refunds } from './refunds.js';

export interface SimulatorOptions {
  port?: number;
  /** Keeps the account's objects over a restart. */
  stateFile?: string;
  secretKey?: string;
  webhook?: WebhookTarget;
  /** How long a slow payment or refund takes to settle. */
  laterMs?: number;
}

const AUTHENTICATION_PATH = '/authenticate/';

/** Starts a stand-in, on loopback, for the calls that Paybelt makes to Stripe. */
export async function startSimulator(options: SimulatorOptions = {}): Promise<Simulator> {
  const simulator = new Simulator(options);
  await simulator.listen(options.port);
  return simulator;
}

export class Simulator {
  url = '';
  readonly secretKey: string;
  /** Set its `rateLimit` or `keyProblem` to have every request meet them. */
  readonly api: Api;
  private readonly account: Account;
  private readonly intents: Intents;
  private readonly refunds: Refunds;
  private events?: EventSender;
  private readonly server = createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
    text(request)
      .then((body) => this.respond(request, body, response))
      .catch(() => response.destroy());
  });

  constructor({ secretKey, webhook, stateFile, laterMs = 8_000 }: SimulatorOptions) {
    this.secretKey = secretKey ?? `sk_test_${randomBytes(16).toString('hex')}`;
    this.account = new Account({
      stateFile,
      laterMs,
      onEvent: (type, object) => this.events?.send(type, object),
    });
    this.intents = new Intents(this.account, ({ id }) => this.url + AUTHENTICATION_PATH + id);
    this.refunds = new Refunds(this.account);
    this.api = new Api(this.account, this.intents, this.refunds);
    if (webhook) this.sendEventsTo(webhook);
  }

  get env(): { STRIPE_API_URL: string; STRIPE_SECRET_KEY: string } {
    return { STRIPE_API_URL: this.url, STRIPE_SECRET_KEY: this.secretKey };
  }

  async listen(port = 0): Promise<void> {
    await once(this.server.listen(port, '127.0.0.1'), 'listening');
    this.url = `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  /** For a receiver whose address is known only after the simulator's. */
  sendEventsTo(webhook: WebhookTarget): void {
    void this.events?.close();
    this.events = new EventSender(webhook);
  }

  intentsOf(paymentId: string): Intent[] {
    return this.account.all('payment_intent', paymentId);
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

  /** The payer passes or fails 3-D Secure, or tries another card. False if the intent no longer allows it. */
  authenticate(paymentId: string, succeeds = true): boolean {
    return this.intents.complete(this.intentOf(paymentId)!, succeeds);
  }

  /** A refund that Paybelt did not ask for, in Stripe's units. False if Stripe would refuse it. */
  refundInDashboard(paymentId: string, amount: number): boolean {
    const form = new URLSearchParams({
      payment_intent: this.intentOf(paymentId)!.id,
      amount: String(amount),
    });
    return this.refunds.create(form).status === 200;
  }

  /** Opens the payment's dispute, or changes its status. */
  dispute(paymentId: string, status?: string): void {
    this.intents.dispute(this.intentOf(paymentId)!, status);
  }

  /** As Stripe does to an authorization that nobody captures. */
  expire(paymentId: string): void {
    this.intents.cancel(this.intentOf(paymentId)!, 'automatic');
  }

  /** As Stripe may after a day. */
  forgetKeys(): void {
    this.api.forgetKeys();
  }

  async close(): Promise<void> {
    this.account.close();
    const closed = once(this.server.close(), 'close');
    this.server.closeAllConnections();
    await Promise.all([closed, this.events?.close()]);
  }

  private intentOf(paymentId: string): Intent | undefined {
    const intents = this.intentsOf(paymentId);
    return intents.find(({ status }) => status !== 'requires_confirmation') ?? intents[0];
  }

  private respond(
    { method = '', url = '', headers }: IncomingMessage,
    body: string,
    response: ServerResponse,
  ): void {
    const { pathname: path, searchParams } = new URL(url, this.url);
    if (path.startsWith(AUTHENTICATION_PATH)) return this.authenticatePayer(path, searchParams, response);
    const form = method === 'POST' ? new URLSearchParams(body) : searchParams;
    const request = { method, path, form, idempotencyKey: headers['idempotency-key'] as string | undefined };
    const isKnown = headers.authorization === `Bearer ${this.secretKey}`;
    const reply = isKnown ? this.api.answer(request) : wrongKeyReply('revoked', request);
    if (reply.lost) return;
    if (reply.replayed) response.setHeader('idempotent-replayed', 'true');
    response.writeHead(reply.status, { 'content-type': 'application/json', 'request-id': newId('req') });
    response.end(JSON.stringify(reply.body));
  }

  /** Stands in for the bank's 3-D Secure page. Opening it passes, and opening it with `?fail` fails. */
  private authenticatePayer(path: string, query: URLSearchParams, response: ServerResponse): void {
    const intent = this.account.get('payment_intent', path.slice(AUTHENTICATION_PATH.length));
    const returnUrl = intent?.next_action?.redirect_to_url?.return_url;
    if (!intent || !returnUrl)
      return void response.writeHead(404).end('Nothing waits for authentication here.');
    this.intents.complete(intent, !query.has('fail'));
    response.writeHead(302, { location: new URL(returnUrl).href }).end();
  }
}
