import { Injectable } from '@nestjs/common';
import { Database, Metrics, PermanentError, type QueueMessage, sqlValue } from '#platform';
import { MAX_WEBHOOK_BYTES, type WebhookLabels } from '#topology';
import { PayerEraser } from '../maintenance/payer-eraser.js';
import { usualType } from '../schemes/general.js';
import { insertNew, STATEMENT_LENGTH } from '../storage/sql.js';
import { namedPayments, storableType, webhookId } from './identity.js';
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
    private readonly eraser: PayerEraser,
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
    await this.eraser.eraseLateWebhooks(
      arrivals
        .filter(({ paymentIds, labels }) => paymentIds.length > 0 || labels.providerId)
        .map(({ id, paymentIds, labels }) => ({
          webhookId: id,
          paymentIds,
          provider: labels.scheme,
          providerId: labels.providerId,
        })),
    );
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
  const paymentIds = namedPayments(message.body);
  if (labels.query) paymentIds.push(...namedPayments(Buffer.from(labels.query)));
  return { id: webhookId(labels.source, labels.id), labels, paymentIds, message };
}

function labelUnsigned({ id, body }: QueueMessage): WebhookLabels {
  return { source: 'default', scheme: 'none', id, type: storableType(usualType(body)), http: '{}' };
}

function* rows(arrivals: Arrival[]): Generator<string> {
  for (const { id, labels, paymentIds, message } of arrivals) {
    const { body } = message;
    const payment = paymentIds[0]?.slice(4);
    yield (
      `(x'${id.slice(3)}',${sqlValue(labels.source)},${sqlValue(labels.scheme)},${sqlValue(labels.id)},` +
      `${sqlValue(labels.type)},${payment ? `x'${payment}'` : 'NULL'},${sqlValue(new Date(message.enqueuedAt))},` +
      `${sqlValue(message.id)},${body.length},${sqlValue(labels.query)},${sqlValue(labels.http)},FROM_BASE64('${body.toString('base64')}'))`
    );
  }
}
