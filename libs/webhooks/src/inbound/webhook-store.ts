import { Injectable } from '@nestjs/common';
import { Commits } from '#payments';
import { Database, Metrics, PermanentError, type QueueMessage } from '#platform';
import { LARGE_WEBHOOK_BYTES, MAX_WEBHOOK_BYTES, type WebhookLabels } from '#topology';
import { usualType } from '../schemes/identity-options.js';
import { namedPayments, storableType, webhookId } from './identity.js';
import { type Arrival, insertWebhooks } from './insert-webhooks.js';
import { WebhookPublisher } from './webhook-publisher.js';

/** The largest body, with room to spare. */
export const REQUIRED_PACKET_BYTES = 40 * 2 ** 20;
const ROW_OVERHEAD_BYTES = 2 ** 17;

export interface ReceivedWebhook {
  id: string;
  scheme: string;
  body: Buffer;
  query?: string | null;
}

type StoreListener = (webhooks: ReceivedWebhook[]) => Promise<void>;

/** Stores each delivery once, and publishes it after the commit. */
@Injectable()
export class WebhookStore {
  private readonly stored;
  private readonly listeners: StoreListener[] = [];
  private readonly readers: (() => void)[] = [];

  constructor(
    private readonly database: Database,
    private readonly commits: Commits,
    private readonly publisher: WebhookPublisher,
    metrics: Metrics,
  ) {
    this.stored = metrics.counter(
      'paybelt_webhooks_stored_total',
      'Webhooks stored, or found to be duplicates',
    );
  }

  /** A hint that the table has grown, given as soon as MySQL has committed. */
  onAppend(wake: () => void): void {
    this.readers.push(wake);
  }

  /** The listener runs after each commit. If it fails, the webhooks are stored again, and it gets them again. */
  afterStore(listener: StoreListener): void {
    this.listeners.push(listener);
  }

  async store(messages: readonly QueueMessage[]): Promise<void> {
    const arrivals = (await this.thatFit(messages)).map(toArrival);
    await insertWebhooks(this.commits, arrivals, () => this.readers.forEach((wake) => wake()));
    this.publisher.wake();
    const webhooks = arrivals.map(({ id, labels: { scheme, query }, message: { body } }) => ({
      id,
      scheme,
      query,
      body,
    }));
    await Promise.all(this.listeners.map((listener) => listener(webhooks)));
    await this.publisher.flush();
    this.stored.inc(arrivals.length);
  }

  async packetBytes(timeout?: number): Promise<number> {
    const sql = 'SELECT @@max_allowed_packet AS bytes';
    const [{ bytes }] = await this.database.query<{ bytes: string }[]>(sql, undefined, { timeout });
    return Number(bytes);
  }

  /** MySQL hangs up on a packet that is too large. That looks like an outage, and would block the queue for ever. */
  private async thatFit(messages: readonly QueueMessage[]): Promise<readonly QueueMessage[]> {
    if (messages.every(({ body }) => body.length <= LARGE_WEBHOOK_BYTES)) return messages;
    const limit = Math.min(MAX_WEBHOOK_BYTES, (await this.packetBytes()) - ROW_OVERHEAD_BYTES);
    for (const message of messages.filter(({ body }) => body.length > limit)) {
      const cause =
        message.body.length > MAX_WEBHOOK_BYTES ? 'the limit of 25 MiB' : "MySQL's max_allowed_packet allows";
      message.fail(new PermanentError(`The webhook is larger than ${cause}`));
    }
    return messages.filter(({ body }) => body.length <= limit);
  }
}

function toArrival(message: QueueMessage): Arrival {
  const labels = message.headers?.scheme ? (message.headers as WebhookLabels) : labelUnsigned(message);
  const paymentId =
    namedPayments(message.body).at(0) ?? (labels.query && namedPayments(Buffer.from(labels.query)).at(0));
  const bytes = message.body.length + labels.http.length + (labels.query?.length ?? 0);
  return { id: webhookId(labels.source, labels.id), labels, paymentId, bytes, message };
}

function labelUnsigned({ id, body }: QueueMessage): WebhookLabels {
  return { source: 'default', scheme: 'none', id, type: storableType(usualType(body)), http: '{}' };
}
