import { setTimeout as sleep } from 'node:timers/promises';
import { PAYMENTS_QUEUE } from '#topology';
import type { Deployment } from '../deployment/deployment.js';
import type { Random } from '../random.js';
import { changePayment } from './changes.js';
import { Client, keyOf, paymentsOf } from './client.js';
import { History, type Operation } from './history.js';

const BATCH_SENDERS = 4;
const SINGLE_SENDERS = 4;
const CHANGE_SENDERS = 2;
const PAUSE_BETWEEN_SINGLES_MS = 80;
const LONGEST_PAUSE_BEFORE_CHANGE_MS = 400;
const LARGEST_BATCH = 1000;
/** Enough for one request to reach every primary of a Cluster. */
const SMALLEST_BATCH = 32;

/** Senders of batches, which make the volume, and of single payments, changes to them, webhooks and bad requests. */
export class Load {
  readonly history = new History();
  /** Payments a second, while the gateways accept them. */
  rate = 0;
  /** Whether clients also send some requests twice without need. */
  repeatsRequests = true;
  private readonly client: Client;
  private senders: Promise<void>[] = [];
  private readonly erasures: Promise<void>[] = [];
  private readonly canceledAgain = new Set<string>();
  private running = false;

  constructor(
    private readonly deployment: Deployment,
    private readonly random: Random,
  ) {
    this.client = new Client(
      deployment.gateways.map(({ front }) => front!.url),
      this.history,
    );
  }

  start() {
    if (this.running) return;
    const repeat = async (send: (random: Random) => Promise<void>) => {
      for (const random = this.random.fork(); this.running;) await send(random);
    };
    this.running = true;
    this.senders = [
      ...Array.from({ length: BATCH_SENDERS }, () => repeat((random) => this.sendBatch(random))),
      ...Array.from({ length: SINGLE_SENDERS }, () => repeat((random) => this.sendSingle(random))),
      ...Array.from({ length: CHANGE_SENDERS }, () => repeat((random) => this.sendWithChanges(random))),
    ];
  }

  /** Lets the requests under way come to an answer. */
  async stop() {
    this.running = false;
    await Promise.all(this.senders);
    await Promise.all(this.erasures.splice(0));
  }

  async close() {
    await Promise.all([this.stop(), this.client.close()]);
  }

  /** Sends one more batch now, and resolves when it has been accepted. */
  async probe(): Promise<Operation> {
    const operation = this.history.begin('payments', SMALLEST_BATCH);
    await this.client.pay(operation);
    return operation;
  }

  /** Sends one payment to this gateway, and gives up if no answer has come by then. */
  async payOnce(gatewayUrl: string, timeoutMs: number) {
    const client = new Client([gatewayUrl], this.history, timeoutMs);
    await client.pay(this.history.begin('payments'), { impatient: true });
    await client.close();
  }

  /**
   * Asks again for what was turned down only because of its timing, now that its payment is authorized. A capture is
   * while the payer still has to act. A cancel is while Stripe processes the charge or PayPal's order is being completed.
   */
  async repeatUntimelyChanges() {
    const { history, client } = this;
    const rows = await this.deployment.database.query(
      `SELECT CONCAT('pay_', LOWER(HEX(p.id))) AS id, COUNT(o.id) > 0 AND COUNT(o.id) = SUM(
         o.status_reason <=> 'complete_in_progress' OR (o.status = 'failed' AND p.payment_method <=> 'pm_processing')
       ) AS was_cancel_untimely
       FROM payments AS p LEFT JOIN payment_operations AS o ON o.payment_id = p.payment_id AND o.kind = 'cancel'
       WHERE p.status = 'authorized' GROUP BY p.id`,
    );
    for (const { id, was_cancel_untimely } of rows) {
      const capture = history.changes.find(({ kind, payment }) => kind === 'capture' && payment === id);
      if (capture?.refusal === 'payment_requires_action') {
        await client.change(Object.assign(capture, { outcome: 'unknown', refusal: undefined }));
      } else if (Number(was_cancel_untimely) && !this.canceledAgain.has(id)) {
        this.canceledAgain.add(id);
        await client.change(history.beginChange('cancel', id));
      }
    }
  }

  private async sendBatch(random: Random) {
    const largest = Math.min(Math.max(2 * SMALLEST_BATCH, Math.round(this.rate / 5)), LARGEST_BATCH);
    const count = random.between(SMALLEST_BATCH, largest);
    const paced = sleep((1000 * BATCH_SENDERS * count) / this.rate);
    const batch = this.history.begin('payments', count, random.percent(20) ? 1 : 0);
    await this.payInSomeWay(batch, random);
    const isQueueSafe = this.deployment.redis.name === 'single';
    if (batch.ids && random.percent(5))
      this.erasures.push(this.client.erase(batch.ids.at(-1)!, { isQueueSafe }));
    await paced;
  }

  private async sendSingle(random: Random) {
    const { history, client } = this;
    const draw = random.between(1, 100);
    if (draw <= 50) await this.payInSomeWay(history.begin('payments', 1, draw <= 20 ? 1 : 0), random);
    else if (draw <= 55) await client.pay(history.begin('payments'), { key: null, impatient: true });
    else if (draw <= 65) await this.pushPlain(history.begin('payments'));
    else if (draw <= 68) await client.deliverWebhook(history.begin('webhooks'), { refusal: 401 });
    else {
      const operation = history.begin('webhooks');
      await client.deliverWebhook(operation, { impatient: random.percent(20) });
      if (this.repeatsRequests && random.percent(10)) await client.deliverWebhook(operation);
    }
    await sleep(random.between(0, 2 * PAUSE_BETWEEN_SINGLES_MS));
  }

  private async sendWithChanges(random: Random) {
    const { history, client, repeatsRequests } = this;
    const payment = history.begin('payments', 1, random.percent(80) ? 1 : 0);
    payment.manual = payment.charged > 0 && random.percent(50);
    await client.pay(payment);
    // An outage makes a change come late, so some always do, and meet each status that their payment passes.
    if (random.percent(30)) await sleep(random.between(0, LONGEST_PAUSE_BEFORE_CHANGE_MS));
    if (payment.ids) await changePayment(payment, { client, history, repeatsRequests }, random);
    await sleep(random.between(0, 4 * PAUSE_BETWEEN_SINGLES_MS));
  }

  private async payInSomeWay(operation: Operation, random: Random) {
    const { client } = this;
    const draw = random.between(1, 100);
    if (draw <= 2) return client.pay(operation, { refusal: random.pick([400, 401] as const) });
    if (draw <= 20) return client.pay(operation, { impatient: true });
    if (!this.repeatsRequests) return client.pay(operation);
    if (draw <= 24) return void (await Promise.all([client.pay(operation), client.pay(operation)]));
    await client.pay(operation);
    if (draw <= 28) await client.pay(operation);
    else if (draw <= 30)
      await client.pay(this.history.begin('payments', operation.count), {
        key: keyOf(operation),
        refusal: 422,
      });
  }

  /** A producer of its own, whose RPUSH waits for no replica. A failover may lose it, but must not double it. */
  private async pushPlain(operation: Operation) {
    const { queues, redis } = this.deployment;
    const element = JSON.stringify(paymentsOf(operation)[0]);
    const pushed = await queues.command(PAYMENTS_QUEUE, 'RPUSH', PAYMENTS_QUEUE, element).catch(() => false);
    // Its date is that of the first claim, so there is no time of acknowledgement to hold it to.
    if (pushed && redis.name === 'single') operation.outcome = 'acknowledged';
  }
}
