import { isUtf8 } from 'node:buffer';
import { Injectable } from '@nestjs/common';
import { In, LessThan } from 'typeorm';
import { Database } from '#platform';
import {
  type Binding,
  type Broadcast,
  type QueueMessage,
  QueueRecord,
  RedisQueueClient,
  topicMatcher,
} from '#queue';
import {
  type StoredWebhook,
  WEBHOOK_CHORES_QUEUE,
  type WebhookChore,
  type WebhookLabels,
  WEBHOOKS_EXCHANGE,
} from '#topology';
import { firstRowsWithin } from '../maintenance/step-size.js';
import { UnpublishedWebhook, WebhookEvent } from '../storage/entities.js';
import { idBytes } from './identity.js';
import { readWithBodies, WebhookReader } from './webhook-reader.js';

const INLINE_BODY_BYTES = 2 ** 20;
const CATCH_UP_ROWS = 200;
const CATCH_UP_BYTES = 2 ** 20;
const FULL_PAUSE_MS = 1000;
const RECENT = { ms: 15 * 60_000, pages: 100, rowsPerPage: 1000 };

/** A webhook on its way from the queue into its row. */
export interface Arrival {
  id: string;
  labels: WebhookLabels;
  paymentIds: string[];
  message: QueueMessage;
}

/**
 * Hands stored webhooks to the subscriptions that want them. What a subscription has no room for in Redis is
 * noted in MySQL, and published when it has room again.
 */
@Injectable()
export class WebhookPublisher {
  constructor(
    private readonly database: Database,
    private readonly queue: RedisQueueClient,
    private readonly reader: WebhookReader,
  ) {}

  /** Publishes the arrivals that made their rows. A redelivery does so again, and a sender's duplicate never does. */
  async publishNew(arrivals: Arrival[]): Promise<void> {
    const bindings = await this.queue.inspector.bindings(WEBHOOKS_EXCHANGE);
    const isBound = topicMatcher(bindings.flatMap(({ topics }) => topics));
    const wanted = arrivals.filter(({ labels }) => isBound(topicOf(labels.source, labels.type)));
    if (wanted.length === 0) return;

    const rows = await this.database.run((manager) =>
      manager.find(WebhookEvent, {
        select: { seq: true, message_id: true },
        where: { id: In(wanted.map(({ id }) => idBytes(id))) },
      }),
    );
    const rowOfMessage = new Map(rows.map(({ seq, message_id }) => [message_id.toString(), seq]));
    const publications = wanted.flatMap((arrival) => {
      const seq = rowOfMessage.get(arrival.message.id);
      return seq ? { seq, ...toBroadcast(fromArrival(arrival)) } : [];
    });
    await Promise.all(bindings.map((binding) => this.publishOrNote(binding, publications)));
  }

  /** Resolves to the subscriptions that got it. */
  async replay(id: string): Promise<string[]> {
    const webhook = fromRow(await this.reader.getUnredacted(id, INLINE_BODY_BYTES + 1));
    const topic = topicOf(webhook.source, webhook.event_type);
    return (await this.queue.broadcast(WEBHOOKS_EXCHANGE, topic, webhook)).queues;
  }

  /**
   * After a failover or a restart, Redis may lack what was published last. So the recent webhooks are noted for
   * each named subscription again, and its queue drops by their ids those that it has seen.
   */
  async noteRecent(): Promise<void> {
    const bindings = (await this.queue.inspector.bindings(WEBHOOKS_EXCHANGE)).filter(
      ({ plain, owner }) => !plain && !owner,
    );
    const since = Date.now() - RECENT.ms;
    let last: string | undefined;
    for (let page = 0; page < RECENT.pages && bindings.length > 0; page++) {
      const rows = await this.database.run((manager) =>
        manager.find(WebhookEvent, {
          select: { seq: true, source: true, event_type: true, received_at: true },
          where: last ? { seq: LessThan(last) } : {},
          order: { seq: 'DESC' },
          take: RECENT.rowsPerPage,
        }),
      );
      const recent = rows.filter(({ received_at }) => received_at.getTime() >= since);
      if (recent.length === 0) return;
      for (const { queue, topics } of bindings) {
        const matches = topicMatcher(topics);
        await this.note(
          queue,
          recent.filter(({ source, event_type }) => matches(topicOf(source, event_type))),
        );
      }
      last = rows.at(-1)!.seq;
    }
  }

  async requestCatchUp(): Promise<void> {
    const chore: WebhookChore = { chore: 'catch-up' };
    await this.queue.enqueue(WEBHOOK_CHORES_QUEUE, new QueueRecord(chore, { id: chore.chore }));
  }

  /** Takes one step for each subscription that is behind. Resolves to the wait before the next step, if one is needed. */
  async catchUp(): Promise<number | undefined> {
    const waits = [];
    for (const binding of await this.queue.inspector.bindings(WEBHOOKS_EXCHANGE)) {
      const noted = await this.database.run((manager) =>
        manager.find(UnpublishedWebhook, {
          where: { queue: binding.queue },
          order: { webhook: 'ASC' },
          take: CATCH_UP_ROWS,
        }),
      );
      if (noted.length === 0) continue;
      // Publishing nothing tells whether it has room, before any body is read.
      const isSent =
        (await this.queue.publishTo(WEBHOOKS_EXCHANGE, binding, [])) &&
        (await this.publishNoted(
          binding,
          noted.map(({ webhook }) => webhook),
        ));
      waits.push(isSent ? 1 : FULL_PAUSE_MS);
    }
    return waits.length > 0 ? Math.min(...waits) : undefined;
  }

  private async publishOrNote(binding: Binding, all: (Broadcast & { seq: string })[]): Promise<void> {
    const matches = topicMatcher(binding.topics);
    const own = all.filter(({ topic }) => matches(topic));
    if (own.length === 0 || (await this.queue.publishTo(WEBHOOKS_EXCHANGE, binding, own))) return;
    await this.note(binding.queue, own);
    await this.requestCatchUp();
  }

  private async note(queue: string, webhooks: { seq: string }[]): Promise<void> {
    if (webhooks.length === 0) return;
    const notes = webhooks.map(({ seq }) => ({ queue, webhook: seq }));
    await this.database.run((manager) => manager.upsert(UnpublishedWebhook, notes, ['queue', 'webhook']));
  }

  private async publishNoted(binding: Binding, noted: string[]): Promise<boolean> {
    const sizes = await this.database.run((manager) =>
      manager.find(WebhookEvent, {
        select: { seq: true, bytes: true },
        where: { seq: In(noted) },
        order: { seq: 'ASC' },
      }),
    );
    const chosen = firstRowsWithin(sizes, CATCH_UP_BYTES).map(({ seq }) => seq);
    const rows = await this.database.run((manager) =>
      readWithBodies(manager, { seq: In(chosen) }, INLINE_BODY_BYTES + 1),
    );
    if (!(await this.queue.publishTo(WEBHOOKS_EXCHANGE, binding, rows.map(fromRow).map(toBroadcast))))
      return false;
    const pruned = noted.filter((seq) => !sizes.some((row) => row.seq === seq));
    await this.database.run((manager) =>
      manager.delete(UnpublishedWebhook, { queue: binding.queue, webhook: In([...chosen, ...pruned]) }),
    );
    return true;
  }
}

function topicOf(source: string, type?: string | null): string {
  return type ? `${source}.${type}` : source;
}

function toBroadcast(webhook: StoredWebhook): Broadcast {
  return {
    topic: topicOf(webhook.source, webhook.event_type),
    data: new QueueRecord(webhook, { id: webhook.id }),
  };
}

function fromArrival({ id, labels, message }: Arrival): StoredWebhook {
  const { source, scheme, id: delivery_id, type: event_type = null, query = null, http: headers } = labels;
  const received_at = new Date(message.enqueuedAt);
  const { body } = message;
  return fromRow({
    id: idBytes(id),
    source,
    scheme,
    delivery_id,
    event_type,
    received_at,
    query,
    headers,
    body,
    redacted_at: null,
  });
}

function fromRow(row: Omit<WebhookEvent, 'seq' | 'payment_id' | 'message_id' | 'bytes'>): StoredWebhook {
  const { source, scheme, delivery_id, event_type, query, body } = row;
  const isText = !row.redacted_at && body.length <= INLINE_BODY_BYTES && isUtf8(body);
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
