import { Injectable } from '@nestjs/common';
import type { EntityManager } from 'typeorm';
import { BackgroundTasks, Database, QueueRecord, RedisQueueClient, topicMatcher } from '#platform';
import { EVENT_TYPES, PAYMENT_EVENTS_EXCHANGE } from '#topology';
import { EventSubscription } from './event-log.entity.js';
import { EventLog } from './event-log.js';
import { EventReader } from './event-reader.js';
import { LogPublisher } from './log-publisher.js';
import type { BroadcastPage } from './published-log.js';

const PAGE_SIZE = 500;

/** Feeds the subscriptions of the exchange `payment-events` from the event log. */
@Injectable()
export class EventPublisher extends LogPublisher {
  constructor(
    queue: RedisQueueClient,
    database: Database,
    reader: EventReader,
    eventLog: EventLog,
    tasks: BackgroundTasks,
  ) {
    super(queue, database, tasks, {
      name: 'event',
      exchange: PAYMENT_EVENTS_EXCHANGE,
      subscriptions: EventSubscription,
      head: () => reader.head(),
      read: (after, topics, manager) => readBroadcasts(reader, after, topics, manager),
    });
    eventLog.onAppend(() => this.wake());
  }
}

async function readBroadcasts(
  reader: EventReader,
  after: string,
  topics: string[],
  manager: EntityManager,
): Promise<BroadcastPage> {
  const wanted = EVENT_TYPES.filter(topicMatcher(topics));
  const types = wanted.length === EVENT_TYPES.length ? undefined : wanted;
  const { events, cursor, hasMore } = await reader.read({ after, limit: PAGE_SIZE, types }, manager);
  const broadcasts = events.map((event) => ({
    topic: event.type,
    data: new QueueRecord(event, { id: event.id }),
  }));
  return { broadcasts, cursor, hasMore };
}
