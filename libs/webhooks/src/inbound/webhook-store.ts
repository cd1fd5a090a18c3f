import { Injectable } from '@nestjs/common';
import type { Connection } from 'mysql2';
import { type EntityManager, QueryFailedError } from 'typeorm';
import { Database, Metrics, PermanentError, type QueueMessage, sqlValue } from '#platform';
import { MAX_WEBHOOK_BYTES, type WebhookLabels } from '#topology';
import { PayerEraser } from '../maintenance/payer-eraser.js';
import { usualType } from '../schemes/general.js';
import { insertNew, skipRepeats } from '../storage/sql.js';
import { namedPayments, storableType, webhookId } from './identity.js';
import { type Arrival, WebhookPublisher } from './webhook-publisher.js';

/** The largest body, with room to spare. */
export const REQUIRED_PACKET_BYTES = 40 * 2 ** 20;
const ROW_OVERHEAD_BYTES = 2 ** 17;
const LARGE_BODY_BYTES = 2 ** 17;
const TABLE = `webhook_events
  (id, source, scheme, delivery_id, event_type, payment_id, received_at, message_id, bytes, query, headers, body)`;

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
    const isLarge = ({ message }: Arrival): boolean => message.body.length > LARGE_BODY_BYTES;
    await insertNew(this.database, TABLE, ['id'], textRows(arrivals.filter((arrival) => !isLarge(arrival))));
    for (const arrival of arrivals.filter(isLarge))
      await this.database.run((manager) => insertLarge(manager, arrival));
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
    if (messages.every(({ body }) => body.length <= LARGE_BODY_BYTES)) return messages;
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
  const paymentIds = namedPayments(message.body);
  if (labels.query) paymentIds.push(...namedPayments(Buffer.from(labels.query)));
  return { id: webhookId(labels.source, labels.id), labels, paymentIds, message };
}

function labelUnsigned({ id, body }: QueueMessage): WebhookLabels {
  return { source: 'default', scheme: 'none', id, type: storableType(usualType(body)), http: '{}' };
}

function rowSql({ id, labels, paymentIds, message }: Arrival, bodySql: string): string {
  const payment = paymentIds.length > 0 ? `x'${paymentIds[0].slice('pay_'.length)}'` : 'NULL';
  return (
    `(x'${id.slice('wh_'.length)}',${sqlValue(labels.source)},${sqlValue(labels.scheme)},${sqlValue(labels.id)},` +
    `${sqlValue(labels.type)},${payment},${sqlValue(new Date(message.enqueuedAt))},${sqlValue(message.id)},` +
    `${message.body.length},${sqlValue(labels.query)},${sqlValue(labels.http)},${bodySql})`
  );
}

/** Base64 is a third shorter than the hex of a binary literal. */
function* textRows(arrivals: Arrival[]): Generator<string> {
  for (const arrival of arrivals)
    yield rowSql(arrival, `FROM_BASE64('${arrival.message.body.toString('base64')}')`);
}

/** TypeORM sends only text. A prepared statement carries the bytes as they are, which takes half the CPU time. */
async function insertLarge(manager: EntityManager, arrival: Arrival): Promise<void> {
  const sql = `INSERT INTO ${TABLE} VALUES ${rowSql(arrival, '?')} ${skipRepeats(['id'])}`;
  const connection = ((await manager.queryRunner!.connect()) as Connection).promise();
  try {
    await connection.execute(sql, [arrival.message.body]);
    connection.unprepare(sql);
  } catch (error) {
    throw new QueryFailedError('INSERT INTO webhook_events', [], error as Error);
  }
}
