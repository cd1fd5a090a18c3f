import { isUtf8 } from 'node:buffer';
import { Injectable } from '@nestjs/common';
import { And, type EntityManager, type FindOptionsWhere, In, LessThanOrEqual, MoreThan } from 'typeorm';
import type { BroadcastPage, PublishedLog } from '#payments';
import { Database, QueueRecord, topicMatcher } from '#platform';
import { type StoredWebhook, WEBHOOKS_EXCHANGE } from '#topology';
import { firstRowsWithin } from '../storage/step-size.js';
import { WebhookEvent, WebhookSubscription } from '../storage/entities.js';
import { idBytes } from './identity.js';
import { readWithBodies } from './webhook-reader.js';

/** A larger body is left out of what is published. */
export const INLINE_BODY_BYTES = 2 ** 20;
const PAGE_ROWS = 500;
const PAGE_BYTES = 2 ** 20;

export interface WebhookPage {
  webhooks: StoredWebhook[];
  /** Where to go on. It can move even if there are no webhooks, past those that the topics left out. */
  cursor: string;
  hasMore: boolean;
}

/** Reads the received webhooks in the order of their commits, as subscriptions and pollers get them. */
@Injectable()
export class WebhookLog implements PublishedLog {
  readonly name = 'webhook';
  readonly exchange = WEBHOOKS_EXCHANGE;
  readonly subscriptions = WebhookSubscription;

  constructor(private readonly database: Database) {}

  head(): Promise<string> {
    return this.database.run(readHead);
  }

  /** For a poller. A page of large bodies, or of rare topics, has fewer webhooks than `limit` although more follow. */
  page(after: string, topics: string[], limit: number): Promise<WebhookPage> {
    return this.database.run((manager) => readPage(manager, after, topics, limit));
  }

  async read(after: string, topics: string[], manager: EntityManager): Promise<BroadcastPage> {
    const { webhooks, cursor, hasMore } = await readPage(manager, after, topics, PAGE_ROWS);
    const broadcasts = webhooks.map((webhook) => ({
      topic: topicOf(webhook),
      data: new QueueRecord(webhook, { id: webhook.id }),
    }));
    return { broadcasts, cursor, hasMore };
  }

  /** Unknown ids are left out. */
  findByIds(ids: readonly string[]): Promise<StoredWebhook[]> {
    return this.database.run((manager) => find(manager, { id: In(ids.map(idBytes)) }));
  }
}

/** Plain SQL, since it runs after every commit. */
async function readHead(manager: EntityManager): Promise<string> {
  const [{ seq }] = await manager.query<{ seq: string | null }[]>(
    'SELECT MAX(seq) AS seq FROM webhook_events',
  );
  return seq ?? '0';
}

async function readPage(
  manager: EntityManager,
  after: string,
  topics: string[],
  limit: number,
): Promise<WebhookPage> {
  const head = await readHead(manager);
  if (Number(head) <= Number(after)) return { webhooks: [], cursor: after, hasMore: false };
  const take = topics.includes('#') ? limit : Math.max(limit, PAGE_ROWS);
  const rows = await manager.find(WebhookEvent, {
    select: { seq: true, source: true, event_type: true, bytes: true },
    where: { seq: And(MoreThan(after), LessThanOrEqual(head)) },
    order: { seq: 'ASC' },
    take,
  });
  const isWanted = topicMatcher(topics);
  const wanted = rows.filter((row) => isWanted(topicOf(row)));
  const page = firstRowsWithin(wanted.slice(0, limit), PAGE_BYTES).map(({ seq }) => seq);
  const webhooks = page.length > 0 ? await find(manager, { seq: In(page) }) : [];

  let cursor = head;
  if (page.length < wanted.length) cursor = page.at(-1)!;
  else if (rows.length === take) cursor = rows.at(-1)!.seq;
  return { webhooks, cursor, hasMore: cursor !== head };
}

async function find(manager: EntityManager, where: FindOptionsWhere<WebhookEvent>): Promise<StoredWebhook[]> {
  return (await readWithBodies(manager, where, INLINE_BODY_BYTES)).map(toStoredWebhook);
}

export function topicOf({ source, event_type }: Pick<WebhookEvent, 'source' | 'event_type'>): string {
  return event_type ? `${source}.${event_type}` : source;
}

export function toStoredWebhook(row: WebhookEvent): StoredWebhook {
  const { source, scheme, delivery_id, event_type, query, body } = row;
  const isText = !row.redacted_at && row.bytes <= INLINE_BODY_BYTES && isUtf8(body);
  return {
    id: `wh_${row.id.toString('hex')}`,
    source,
    scheme,
    delivery_id,
    event_type,
    received_at: row.received_at.toISOString(),
    headers: JSON.parse(row.headers) as Record<string, string>,
    query,
    body: isText ? body.toString() : null,
  };
}
