import { createHmac, randomBytes } from 'node:crypto';
import { EventSender } from './event-sender.js';
import { closedPage, payerPage, redirectTo, USUAL_CHOICES } from './payer-page.js';
import { Account, amountOf, type Capture, newId, type Refund, type Sale, unitsOf } from './paypal/account.js';
import { Api } from './paypal/api.js';
import { openDispute } from './paypal/books.js';
import { Refunds } from './paypal/refunds.js';
import { faultReply } from './paypal/reply.js';
import { Sales } from './paypal/sales.js';
import { PAYPAL_SCRIPTS } from './paypal/scripts.js';
import { Scenario } from './scenario.js';
import {
  type HttpAnswer,
  type HttpRequest,
  type ServerOptions,
  SimulatorServer,
} from './simulator-server.js';

export interface PayPalWebhookTarget {
  url: string;
  /** Only PayPal can sign as PayPal, so the source has the scheme `standard`, with this secret. */
  secret: string;
}

export interface PayPalSimulatorOptions extends ServerOptions {
  webhook?: PayPalWebhookTarget;
}

const APPROVAL_PATH = '/checkoutnow/';

/** Starts a stand-in, on loopback, for the calls that Paybelt makes to PayPal. */
export async function startPayPalSimulator(options: PayPalSimulatorOptions = {}): Promise<PayPalSimulator> {
  const simulator = new PayPalSimulator(options);
  await simulator.listen(options.port);
  return simulator;
}

/** The PayPal simulator. Its methods read the account and play the payer and PayPal, in a currency's smallest unit. */
export class PayPalSimulator extends SimulatorServer {
  readonly clientId = 'simulator';
  readonly clientSecret = randomBytes(16).toString('hex');
  readonly api: Api;
  private readonly account: Account;
  private readonly sales: Sales;
  private readonly refunds: Refunds;

  constructor({ webhook, stateFile, laterMs = 8_000, accountId = 'SIMULATOR' }: PayPalSimulatorOptions) {
    super(new Scenario(laterMs, faultReply));
    const onEvent = (event_type: string, resource: object): void =>
      this.sendEvent({
        id: `WH-${newId()}`,
        event_type,
        type: event_type,
        create_time: new Date().toISOString(),
        resource,
      });
    this.account = new Account(this.scenario, () => this.url, onEvent, stateFile);
    this.sales = new Sales(this.account);
    this.refunds = new Refunds(this.account);
    const credentials = `${this.clientId}:${this.clientSecret}`;
    this.api = new Api(this.account, this.sales, this.refunds, { accountId, credentials });
    if (webhook) this.sendEventsTo(webhook);
  }

  get env(): { PAYBELT_PROVIDER_PAYPAL: string; PROVIDER_URL_PAYPAL: string } {
    return {
      PAYBELT_PROVIDER_PAYPAL: `paypal:${this.clientId}:${this.clientSecret}`,
      PROVIDER_URL_PAYPAL: this.url,
    };
  }

  /** For a receiver whose address is known only after the simulator's. */
  sendEventsTo({ url, secret }: PayPalWebhookTarget): void {
    const key = Buffer.from(secret.replace(/^whsec_/, ''), 'base64');
    const sign = (body: string): Record<string, string> => {
      const [{ id }, time] = [JSON.parse(body) as { id: string }, String(Math.floor(Date.now() / 1000))];
      const signature = createHmac('sha256', key).update(`${id}.${time}.${body}`).digest('base64');
      return { 'webhook-id': id, 'webhook-timestamp': time, 'webhook-signature': `v1,${signature}` };
    };
    this.useSender(new EventSender(url, sign));
  }

  ordersOf(paymentId: string): Sale[] {
    return this.account.all(paymentId);
  }

  /** The captures that moved money. */
  capturesOf(paymentId: string): Capture[] {
    const captures = this.ordersOf(paymentId).flatMap((sale) => sale.captures);
    return captures.filter(({ status }) => status !== 'PENDING' && status !== 'DECLINED');
  }

  /** How many times money moved for a payment. */
  chargesOf(paymentId: string): number {
    return this.capturesOf(paymentId).length;
  }

  refundsOf(paymentId: string): Refund[] {
    return this.ordersOf(paymentId).flatMap((sale) => sale.refunds);
  }

  /** By currency, after fees. */
  balance(): Record<string, number> {
    const balance: Record<string, number> = {};
    for (const { transaction_amount: amount, fee_amount: fee } of this.account
      .all()
      .flatMap((sale) => sale.transactions)) {
      balance[amount.currency_code] =
        (balance[amount.currency_code] ?? 0) + unitsOf(amount) + (fee ? unitsOf(fee) : 0);
    }
    return balance;
  }

  /** The payer approves, perhaps with an instrument that is then declined. False if the order no longer allows it. */
  approve(paymentId: string, options?: { declined?: boolean; script?: string }): boolean {
    return this.sales.approve(this.saleOf(paymentId), options);
  }

  /** As PayPal does to an authorization that nobody captures, and after about three hours to an order. */
  expire(paymentId: string): void {
    const sale = this.saleOf(paymentId);
    const authorization = sale.authorizations.find(({ status }) => status === 'CREATED');
    if (authorization) this.sales.void(sale, authorization, 'EXPIRED');
    else this.account.save(Object.assign(sale, { isGone: true }));
  }

  /** A refund that Paybelt did not ask for. False if PayPal would refuse it. */
  refundInDashboard(paymentId: string, units: number): boolean {
    const [capture] = this.capturesOf(paymentId);
    const amount = amountOf(units, capture.amount.currency_code);
    return typeof this.refunds.create(this.saleOf(paymentId), capture, { amount }) === 'function';
  }

  /** PayPal takes back what is left of the capture. */
  reverse(paymentId: string): void {
    this.refunds.reverse(this.saleOf(paymentId), this.capturesOf(paymentId)[0]);
  }

  /** PayPal returns what its last reversal took, as when a chargeback is won. Only its report shows that. */
  giveBack(paymentId: string): void {
    this.refunds.giveBack(this.saleOf(paymentId), this.capturesOf(paymentId)[0]);
  }

  /** Returns the dispute's id. */
  openDispute(paymentId: string, units?: number): string {
    const [capture] = this.capturesOf(paymentId);
    const amount = units === undefined ? capture.amount : amountOf(units, capture.amount.currency_code);
    return openDispute(this.account, this.saleOf(paymentId), capture, amount).dispute_id;
  }

  /** A dispute that is lost reverses its amount. */
  resolveDispute(disputeId: string, outcome: 'won' | 'lost'): void {
    const sale = this.account.saleOf(disputeId)!;
    this.refunds.resolveDispute(
      sale,
      sale.disputes.find(({ dispute_id }) => dispute_id === disputeId)!,
      outcome,
    );
  }

  forgetKeys(): void {
    this.api.forgetKeys();
  }

  protected respond(request: HttpRequest): HttpAnswer | undefined {
    const { path, query } = request;
    if (path.startsWith(APPROVAL_PATH)) {
      return this.scenario.silentIf(query.has('silent'), () =>
        this.approvalPage(path.slice(APPROVAL_PATH.length), query),
      );
    }
    const { status, body, lost } = this.api.answer(request);
    const headers = { 'content-type': 'application/json', 'paypal-debug-id': newId().toLowerCase() };
    return lost ? undefined : { status, headers, body: JSON.stringify(body) };
  }

  private approvalPage(orderId: string, query: URLSearchParams): HttpAnswer {
    const sale = this.account.saleOf(orderId);
    if (sale?.id !== orderId || sale.isGone || sale.status === 'COMPLETED') return closedPage();
    const [{ amount, description }] = sale.request.purchase_units;
    const { return_url, cancel_url } = sale.request.payment_source?.paypal?.experience_context ?? {};
    if (!query.has('pay') && !query.has('fail')) {
      const choices = {
        ...USUAL_CHOICES,
        'Pay by a slow eCheck': '?pay=pp_pending',
        'Go back to the shop': cancel_url,
      };
      return payerPage({
        title: `Pay ${amount.value} ${amount.currency_code}`,
        lines: [description],
        choices,
      });
    }
    const script = query.get('pay') || undefined;
    if (script && !PAYPAL_SCRIPTS.has(script))
      return payerPage({ title: 'No such script', lines: [script] }, 400);
    this.sales.approve(sale, { declined: query.has('fail'), script });
    return return_url ? redirectTo(return_url) : payerPage({ title: 'Approved', lines: [] });
  }

  /** Of several orders, the payer has seen the last. */
  private saleOf(paymentId: string): Sale {
    return this.ordersOf(paymentId).at(-1)!;
  }
}
