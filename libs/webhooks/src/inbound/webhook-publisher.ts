import { isUtf8 } from 'node:buffer';
import { Injectable } from '@nestjs/common';
import { In } from 'typeorm';
import { Database, type QueueMessage, QueueRecord, RedisQueueClient } from '#platform';
import { type StoredWebhook, type WebhookLabels, WEBHOOKS_EXCHANGE } from '#topology';
import { WebhookEvent } from '../storage/entities.js';
import { idBytes } from './identity.js';
import { WebhookReader } from './webhook-reader.js';

const INLINE_BODY_BYTES = 2 ** 20;

export interface Arrival {
  id: string;
  labels: WebhookLabels;
  paymentIds: string[];
  message: QueueMessage;
}

/** Hands stored webhooks to the listeners that subscribe to them. */
@Injectable()
export class WebhookPublisher {
  constructor(
    private readonly database: Database,
    private readonly queue: RedisQueueClient,
    private readonly reader: WebhookReader,
  ) {}

  /** Publishes the arrivals that made their rows. A redelivery does so again; a provider's duplicate never does. */
  async publishNew(arrivals: Arrival[]): Promise<void> {
    const isBound = await this.queue.boundTopics(WEBHOOKS_EXCHANGE);
    const wanted = arrivals.filter(({ labels }) => isBound(topicOf(labels.source, labels.type)));
    if (wanted.length === 0) return;

    const rows = await this.database.run((manager) =>
      manager.find(WebhookEvent, {
        select: { message_id: true },
        where: { id: In(wanted.map(({ id }) => idBytes(id))) },
      }),
    );
    const makers = new Set(rows.map((row) => row.message_id.toString()));
    const publications = wanted
      .filter(({ message }) => makers.has(message.id))
      .map(({ id, labels: { source, scheme, id: delivery_id, type, query = null, http }, message }) => {
        const received_at = new Date(message.enqueuedAt);
        const row = {
          source,
          scheme,
          delivery_id,
          event_type: type ?? null,
          received_at,
          query,
          headers: http,
        };
        return {
          topic: topicOf(source, type),
          data: new QueueRecord(payload(id, row, message.body), { id }),
        };
      });
    await this.queue.broadcastAll(WEBHOOKS_EXCHANGE, publications);
  }

  /** Resolves to the subscriptions that got it. */
  async replay(id: string): Promise<string[]> {
    const row = await this.reader.getUnredacted(id, INLINE_BODY_BYTES + 1);
    const topic = topicOf(row.source, row.event_type);
    return (await this.queue.broadcast(WEBHOOKS_EXCHANGE, topic, payload(id.toLowerCase(), row, row.body)))
      .queues;
  }
}

type Facts = Pick<
  WebhookEvent,
  'source' | 'scheme' | 'delivery_id' | 'event_type' | 'received_at' | 'query' | 'headers'
>;

function topicOf(source: string, type?: string | null): string {
  return type ? `${source}.${type}` : source;
}

function payload(id: string, facts: Facts, body: Buffer | null): StoredWebhook {
  const { source, scheme, delivery_id, event_type, query } = facts;
  return {
    id,
    source,
    scheme,
    delivery_id,
    event_type,
    query,
    received_at: facts.received_at.toISOString(),
    headers: JSON.parse(facts.headers) as Record<string, string>,
    body: body && body.length <= INLINE_BODY_BYTES && isUtf8(body) ? body.toString() : null,
  };
}
