import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { EventSender, type WebhookTarget } from './event-sender.js';
import { type Intent, Intents } from './intents.js';
import { errorReply, invalidRequest, type Reply } from './reply.js';

export interface SimulatorOptions {
  port?: number;
  /** Keeps the intents over a restart. */
  stateFile?: string;
  secretKey?: string;
  webhook?: WebhookTarget;
  /** How long a slow payment takes to settle. */
  laterMs?: number;
}

const ROUTE = /^\/v1\/payment_intents(?:\/(\w+)(\/confirm)?)?$/;

/** Starts a stand-in, on loopback, for the three calls that Paybelt makes to Stripe. */
export async function startSimulator(options: SimulatorOptions = {}): Promise<Simulator> {
  const simulator = new Simulator(options);
  await simulator.listen(options.port);
  return simulator;
}

export class Simulator {
  url = '';
  readonly secretKey: string;
  private readonly intents: Intents;
  private readonly replies = new Map<string, { request: string; reply: Reply }>();
  private events?: EventSender;
  private readonly server = createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
    text(request)
      .then((body) => respond(response, this.answer(request, body)))
      .catch(() => response.destroy());
  });

  constructor({ secretKey, webhook, stateFile, laterMs = 8_000 }: SimulatorOptions) {
    this.secretKey = secretKey ?? `sk_test_${randomBytes(16).toString('hex')}`;
    this.intents = new Intents({
      stateFile,
      laterMs,
      onEvent: (type, intent) => this.events?.send(type, intent),
    });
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
    this.events = new EventSender(webhook);
  }

  intentsOf(paymentId: string): Intent[] {
    return this.intents.ofPayment(paymentId);
  }

  /** How many times money moved for a payment. */
  chargesOf(paymentId: string): number {
    return this.intentsOf(paymentId).filter(({ status }) => status === 'succeeded').length;
  }

  /** The status of the payment's intent that got furthest. */
  statusOf(paymentId: string): Intent['status'] | undefined {
    const statuses = this.intentsOf(paymentId).map(({ status }) => status);
    return statuses.find((status) => status !== 'requires_confirmation') ?? statuses[0];
  }

  /** As Stripe may after a day. */
  forgetKeys(): void {
    this.replies.clear();
  }

  async close(): Promise<void> {
    this.intents.close();
    const closed = once(this.server.close(), 'close');
    this.server.closeAllConnections();
    await Promise.all([closed, this.events?.close()]);
  }

  private answer({ method, url = '', headers }: IncomingMessage, body: string): Reply {
    if (headers.authorization !== `Bearer ${this.secretKey}`) {
      return errorReply(401, 'invalid_request_error', 'Invalid API key');
    }
    const key = headers['idempotency-key'];
    if (method !== 'POST' || typeof key !== 'string') return this.route(method, url, body);

    const request = `${url} ${body}`;
    const known = this.replies.get(key);
    if (known?.request === request)
      return { status: known.reply.status, body: known.reply.body, replayed: true };
    if (known) return errorReply(400, 'idempotency_error', 'This key was used with other parameters');
    const reply = this.route(method, url, body);
    if (!reply.unsaved) this.replies.set(key, { request, reply });
    return reply;
  }

  private route(method: string | undefined, url: string, body: string): Reply {
    const [known, id, confirm] = ROUTE.exec(url) ?? [];
    if (method === 'POST' && known && !id) return this.intents.create(new URLSearchParams(body));
    if (method === 'POST' && confirm) return this.intents.confirm(id);
    if (method === 'GET' && id && !confirm) return this.intents.retrieve(id);
    return invalidRequest(404, 'resource_missing', 'The simulator has no such route');
  }
}

function respond(response: ServerResponse, { status, body, replayed, lost }: Reply): void {
  if (lost) return;
  if (replayed) response.setHeader('idempotent-replayed', 'true');
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
}
