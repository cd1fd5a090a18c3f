import { Injectable } from '@nestjs/common';
import type { EntityManager } from 'typeorm';
import { Database, DependencyDownError, QueueUnavailableError, RedisQueueClient } from '#platform';
import { OUTBOUND_EVENTS_QUEUE, PAYMENT_EVENTS_EXCHANGE } from '#topology';
import type { Endpoint } from '../storage/entities.js';
import { topicsOf } from './event-types.js';

const LOCK = `CONCAT('paybelt-endpoints-', CRC32(DATABASE()))`;
const TIMEOUT_MS = 6000;

/**
 * Keeps the dispatcher bound to just the events that some endpoint wants, so that payments pay nothing for
 * the others. A lock keeps one replica's narrowing from undoing another's widening.
 */
@Injectable()
export class Subscription {
  constructor(
    private readonly database: Database,
    private readonly queue: RedisQueueClient,
  ) {}

  /** Widens the binding before the change and narrows it after, so no failure between them loses an event. */
  change<Result>(
    eventTypes: string | undefined,
    work: (manager: EntityManager) => Promise<Result>,
  ): Promise<Result> {
    return this.locked(async (manager) => {
      if (eventTypes) await this.bind([...(await wantedTopics(manager)), ...topicsOf(eventTypes)]);
      const result = await work(manager);
      await this.bind(await wantedTopics(manager)).catch((error: unknown) => {
        // The next sweep narrows it.
        if (!(error instanceof QueueUnavailableError)) throw error;
      });
      return result;
    });
  }

  restore(): Promise<void> {
    return this.locked(async (manager) => this.bind(await wantedTopics(manager)));
  }

  private async bind(topics: string[]): Promise<void> {
    if (topics.length === 0) await this.queue.unbind(PAYMENT_EVENTS_EXCHANGE, OUTBOUND_EVENTS_QUEUE);
    else
      await this.queue.bind(PAYMENT_EVENTS_EXCHANGE, OUTBOUND_EVENTS_QUEUE, { topics: [...new Set(topics)] });
  }

  private locked<Result>(work: (manager: EntityManager) => Promise<Result>): Promise<Result> {
    return this.database.run(
      async (manager) => {
        const [{ locked }] = await manager.query<{ locked: unknown }[]>(
          `SELECT GET_LOCK(${LOCK}, 2) AS locked`,
        );
        if (Number(locked) !== 1) throw new DependencyDownError('Another replica is changing the endpoints');
        const result = await work(manager);
        await manager.query(`DO RELEASE_LOCK(${LOCK})`);
        return result;
      },
      { timeout: TIMEOUT_MS },
    );
  }
}

async function wantedTopics(manager: EntityManager): Promise<string[]> {
  const endpoints = await manager.query<Endpoint[]>(
    `SELECT event_types FROM outbound_endpoints WHERE status <> 'deleted'`,
  );
  return endpoints.flatMap(({ event_types }) => topicsOf(event_types));
}
