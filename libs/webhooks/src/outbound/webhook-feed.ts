import { Injectable } from '@nestjs/common';
import { Database, sqlValue, topicMatcher } from '#platform';
import { sourcesOf } from '../endpoints/webhook-topics.js';
import { idBytes, WEBHOOK_ID } from '../inbound/identity.js';
import { topicOf, WebhookLog } from '../inbound/webhook-log.js';
import { Endpoint, type WebhookEvent } from '../storage/entities.js';
import type { Feed, FeedPage, Message, Selection } from './feed.js';
import { forwardedHeaders, forwardedQuery, VIA_HEADER } from './forwarded-headers.js';

/** A larger body is not read with its page, so that what waits for a slow endpoint takes little memory. */
const SMALL_BODY_BYTES = 2 ** 14;
/** Release 0.1 numbered its rows from 1. Later numbers are times in microseconds, and lie above this. */
const LAST_COUNTED_SEQ = 1e15;

/** `headers` is null in a row that is not to be sent. */
type Row = Pick<WebhookEvent, 'seq' | 'id' | 'source' | 'event_type' | 'bytes' | 'headers' | 'query'> & {
  body: Buffer | null;
};

/** The received webhooks, for endpoints with `webhook_topics`. One whose body was erased is never sent. */
@Injectable()
export class WebhookFeed implements Feed {
  readonly cursorColumn = 'webhook_cursor';

  constructor(
    private readonly database: Database,
    private readonly log: WebhookLog,
  ) {}

  selectionOf({ webhook_topics }: Pick<Endpoint, 'webhook_topics'>): Selection | undefined {
    return webhook_topics
      ? { matches: topicMatcher(webhook_topics), filter: sourcesOf(webhook_topics) }
      : undefined;
  }

  head(): Promise<string> {
    return this.log.head();
  }

  async cursorAt(time: Date): Promise<string> {
    const [{ seq }] = await this.database.query<{ seq: string | null }[]>(
      `SELECT MIN(seq) - 1 AS seq FROM webhook_events WHERE seq < ${LAST_COUNTED_SEQ} AND received_at >= ?`,
      [time],
    );
    return seq ?? String(Math.max(LAST_COUNTED_SEQ, time.getTime() * 1000));
  }

  async read(after: string, limit: number, sources?: string[]): Promise<FeedPage> {
    const rows = await this.select(`seq > ${BigInt(after)} ORDER BY seq LIMIT ${limit}`, sources);
    const messages = await this.toMessages(rows);
    return { messages, cursor: rows.at(-1)?.seq ?? after, hasMore: rows.length === limit };
  }

  async find(ids: string[]): Promise<Message[]> {
    const own = ids.filter((id) => WEBHOOK_ID.test(id));
    return own.length > 0 ? this.toMessages(await this.select(`id IN (${sqlValue(own.map(idBytes))})`)) : [];
  }

  /** The rows of other sources are read too, but without their content, so that the cursor can pass them. */
  private select(condition: string, sources?: string[]): Promise<Row[]> {
    const isWanted = `redacted_at IS NULL ${sources ? `AND source IN (${sqlValue(sources)})` : ''}`;
    return this.database.query<Row[]>(
      `SELECT seq, id, source, event_type, bytes, query, IF(${isWanted}, headers, NULL) AS headers,
         IF(${isWanted} AND bytes <= ${SMALL_BODY_BYTES}, body, NULL) AS body
       FROM webhook_events WHERE ${condition}`,
    );
  }

  /** Leaves out each webhook that came back from one of this deployment's endpoints, which would make a loop. */
  private async toMessages(rows: Row[]): Promise<Message[]> {
    const messages = rows.filter(({ headers }) => headers !== null).map(toMessage);
    if (!messages.some(({ content }) => content.headers[VIA_HEADER])) return messages;
    const own = await this.database.run((manager) => manager.find(Endpoint, { select: { id: true } }));
    return messages.filter(({ content }) => !own.some(({ id }) => content.headers[VIA_HEADER]?.includes(id)));
  }
}

function toMessage(row: Row): Message {
  const content = {
    body: row.body ?? undefined,
    bytes: row.bytes,
    headers: forwardedHeaders(row),
    query: forwardedQuery(row.query),
  };
  return { id: `wh_${row.id.toString('hex')}`, type: topicOf(row), content };
}
