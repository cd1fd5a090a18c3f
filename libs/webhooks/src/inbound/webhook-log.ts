import { Injectable } from '@nestjs/common';
import { Database } from '#platform';
import { WebhookEvent } from '../storage/entities.js';
import { below, type Page, type PageQuery, readPage } from '../storage/page.js';
import { idBytes, storableId, webhookId } from './identity.js';
import { sourceName } from './sources.js';

const SUMMARY = 'seq, id, source, scheme, delivery_id, event_type, payment_id, received_at, bytes';
const PREVIEW_BYTES = 65_536;

export interface WebhookFilter extends PageQuery {
  source?: string;
  /** Only together with `source`, like `delivery_id`. */
  event_type?: string;
  delivery_id?: string;
  payment_id?: string;
}

export interface WebhookView extends Pick<
  WebhookEvent,
  'source' | 'scheme' | 'delivery_id' | 'event_type' | 'received_at' | 'bytes'
> {
  id: string;
  payment_id: string | null;
}

export interface WebhookDetail extends WebhookView {
  headers: Record<string, string>;
  query: string | null;
  body: string;
  body_truncated: boolean;
}

/** Reads stored webhooks. Each query names its index, so that none can turn into a scan. */
@Injectable()
export class WebhookLog {
  constructor(private readonly database: Database) {}

  list(filter: WebhookFilter): Promise<Page<WebhookView>> {
    const source = filter.source && sourceName(filter.source);
    const choices = [
      [
        'by_id',
        'id',
        source && filter.delivery_id && idBytes(webhookId(source, storableId(filter.delivery_id))),
      ],
      ['by_payment', 'payment_id', filter.payment_id && idBytes(filter.payment_id)],
      ['by_type', 'event_type', filter.event_type],
      ['by_source', 'source', source],
    ].filter(([, , value]) => value);
    const conditions = [below(filter), ...choices.map(([, column]) => `${column} = ?`)];
    const read = (limit: number): Promise<WebhookEvent[]> =>
      this.database.query(
        `SELECT ${SUMMARY} FROM webhook_events FORCE INDEX (${choices[0]?.[0] ?? 'PRIMARY'})
         WHERE ${conditions.join(' AND ')} ORDER BY seq DESC LIMIT ${limit}`,
        choices.map(([, , value]) => value),
      );
    return readPage(filter, read, show);
  }

  async find(id: string): Promise<WebhookDetail | undefined> {
    const [row] = await this.database.query<WebhookEvent[]>(
      `SELECT ${SUMMARY}, headers, query, LEFT(body, ${PREVIEW_BYTES}) AS body FROM webhook_events WHERE id = ?`,
      [idBytes(id)],
    );
    if (!row) return undefined;
    const headers = JSON.parse(row.headers) as Record<string, string>;
    return {
      ...show(row),
      headers,
      query: row.query,
      body: row.body.toString(),
      body_truncated: row.bytes > PREVIEW_BYTES,
    };
  }

  async body(id: string): Promise<Buffer | undefined> {
    const row = await this.database.run(
      (manager) => manager.findOne(WebhookEvent, { select: { body: true }, where: { id: idBytes(id) } }),
      { timeout: 20_000 },
    );
    return row?.body;
  }
}

function show({
  id,
  source,
  scheme,
  delivery_id,
  event_type,
  payment_id,
  received_at,
  bytes,
}: WebhookEvent): WebhookView {
  return {
    id: `wh_${id.toString('hex')}`,
    source,
    scheme,
    delivery_id,
    event_type,
    payment_id: payment_id && `pay_${payment_id.toString('hex')}`,
    received_at,
    bytes,
  };
}
