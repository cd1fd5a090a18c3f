import { Injectable } from '@nestjs/common';
import { escape } from 'mysql2';
import { Database, Metrics, PermanentError, type QueueMessage } from '#platform';
import { MAX_WEBHOOK_BYTES, type WebhookLabels } from '#topology';
import { usualType } from '../schemes/general.js';
import { dateLiteral, insertNew, jsonLiteral, STATEMENT_LENGTH } from '../storage/sql.js';
import { namedPayment, storableType, webhookId } from './identity.js';
import { type Arrival, WebhookPublisher } from './webhook-publisher.js';

/** The largest body in base64, which is how it travels, with room to spare. */
export const REQUIRED_PACKET_BYTES = 40 * 2 ** 20;
const ROW_OVERHEAD_BYTES = 2 ** 17;
const COLUMNS =
  'id, source, scheme, delivery_id, event_type, payment_id, received_at, message_id, bytes, query, headers, body';

/** Stores each delivery once, and publishes it after the commit. */
@Injectable()
export class WebhookStore {
  private readonly stored;

  constructor(
    private readonly database: Database,
    private readonly publisher: WebhookPublisher,
    metrics: Metrics,
  ) {
    this.stored = metrics.counter(
      'paybelt_webhooks_stored_total',
      'Webhooks stored, or found to be duplicates',
    );
  }

  async store(messages: readonly QueueMessage[]): Promise<void> {
    const arrivals = (await this.thatFit(messages)).map(toArrival);
    await insertNew(this.database, `webhook_events (${COLUMNS})`, ['id'], rows(arrivals));
    await this.publisher.publishNew(arrivals);
    this.stored.inc(arrivals.length);
  }

  async packetBytes(timeout?: number): Promise<number> {
    const sql = 'SELECT @@max_allowed_packet AS bytes';
    const [{ bytes }] = await this.database.query<{ bytes: string }[]>(sql, undefined, { timeout });
    return Number(bytes);
  }

  /** MySQL hangs up on a packet that is too large. That looks like an outage, and would block the queue for ever. */
  private async thatFit(messages: readonly QueueMessage[]): Promise<readonly QueueMessage[]> {
    if (messages.every(({ body }) => body.length < STATEMENT_LENGTH / 2)) return messages;
    const limit = Math.min(MAX_WEBHOOK_BYTES, ((await this.packetBytes()) - ROW_OVERHEAD_BYTES) * 0.75);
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
  return { id: webhookId(labels.source, labels.id), labels, message };
}

function labelUnsigned({ id, body }: QueueMessage): WebhookLabels {
  return { source: 'default', scheme: 'none', id, type: storableType(usualType(body)), http: '{}' };
}

function* rows(arrivals: Arrival[]): Generator<string> {
  for (const { id, labels, message } of arrivals) {
    const { body } = message;
    const payment = namedPayment(body);
    yield (
      `(x'${id.slice(3)}',${escape(labels.source)},${escape(labels.scheme)},${escape(labels.id)},` +
      `${escape(labels.type)},${payment ? `x'${payment}'` : 'NULL'},${dateLiteral(message.enqueuedAt)},` +
      `${escape(message.id)},${body.length},${escape(labels.query)},${jsonLiteral(labels.http)},FROM_BASE64('${body.toString('base64')}'))`
    );
  }
}
