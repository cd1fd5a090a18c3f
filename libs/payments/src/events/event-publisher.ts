import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { type Binding, QueueRecord, RedisQueueClient, topicMatcher } from '#platform';
import { EVENT_TYPES, PAYMENT_EVENTS_EXCHANGE } from '#topology';
import { BackgroundLoop, type PassResult } from '../background-loop.js';
import { EventLog } from './event-log.js';
import { type EventPage, EventReader } from './event-reader.js';
import { SubscriptionCursors } from './subscription-cursors.js';

const PAGE_SIZE = 500;
const MAINTAIN_EVERY_MS = 1000;
const LOCK_KEY = 'paybelt:event-publisher';
const LOCK_MS = 3000;
const LOCK_RETRY_MS = 25;
/** How long a subscription that is past its share of Redis is left alone. */
const FULL_PAUSE_MS = 1000;
const LONGEST_FLUSH_MS = 500;

/**
 * Feeds each subscription of the exchange `payment-events` from the event log. Each has a cursor of its own, so
 * one that Redis has no room for, or has lost, catches up later and holds up nobody.
 */
@Injectable()
export class EventPublisher implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly loop = new BackgroundLoop(EventPublisher.name, () => this.pass(), {
    everyMs: MAINTAIN_EVERY_MS,
  });
  private readonly pausedUntil = new Map<string, number>();
  private latestPass = Promise.resolve();
  private maintainedAt = -Infinity;

  constructor(
    private readonly queue: RedisQueueClient,
    private readonly reader: EventReader,
    private readonly cursors: SubscriptionCursors,
    eventLog: EventLog,
  ) {
    eventLog.onAppend(() => (this.latestPass = this.loop.wake()));
  }

  onApplicationBootstrap(): void {
    this.loop.start();
  }

  onModuleDestroy(): void {
    this.loop.stop();
  }

  /** Waits briefly for what is committed to be published, which keeps subscribers close behind a busy writer. */
  async flush(): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    await Promise.race([
      this.latestPass,
      new Promise((resolve) => (timer = setTimeout(resolve, LONGEST_FLUSH_MS))),
    ]);
    clearTimeout(timer);
  }

  /** Runs `work` while no replica publishes. The lock only saves repeats, which subscribers must bear anyway. */
  async whileLocked<Result>(work: () => Promise<Result>): Promise<Result> {
    const key = this.queue.key(LOCK_KEY);
    while ((await this.queue.command(key, 'SET', key, '1', 'NX', 'PX', LOCK_MS)) === null) {
      await sleep(LOCK_RETRY_MS);
    }
    const lockedAt = performance.now();
    try {
      return await work();
    } finally {
      if (performance.now() - lockedAt < LOCK_MS / 2) await this.queue.command(key, 'DEL', key);
    }
  }

  private async pass(): Promise<PassResult> {
    if (performance.now() - this.maintainedAt > MAINTAIN_EVERY_MS / 2) {
      this.maintainedAt = performance.now();
      await this.cursors.maintain();
    }
    const { bindings, head } = await this.cursors.look();
    const behind: Binding[] = [];
    for (const binding of bindings) {
      if (performance.now() < (this.pausedUntil.get(binding.queue) ?? 0)) continue;
      this.pausedUntil.delete(binding.queue);
      if (Number(await this.cursors.sentTo(binding)) < Number(head)) behind.push(binding);
    }
    if (behind.length === 0) return 'done';

    // Subscriptions that are equally far and want the same types share a read.
    const pages = new Map<string, Promise<EventPage>>();
    const results = await this.whileLocked(() =>
      Promise.allSettled(behind.map((binding) => this.sendPage(binding, pages))),
    );
    for (const result of results) if (result.status === 'rejected') throw result.reason;
    return results.some((result) => result.status === 'fulfilled' && result.value) ? 'more' : 'done';
  }

  /** Resolves to whether there is more to send at once. */
  private async sendPage(binding: Binding, pages: Map<string, Promise<EventPage>>): Promise<boolean> {
    const after = await this.cursors.sentTo(binding);
    const wanted = EVENT_TYPES.filter(topicMatcher(binding.topics));
    const types = wanted.length === EVENT_TYPES.length ? undefined : wanted;
    const pageKey = `${after} ${wanted.join()}`;
    if (!pages.has(pageKey)) pages.set(pageKey, this.reader.read({ after, limit: PAGE_SIZE, types }));
    const { events, cursor, hasMore } = await pages.get(pageKey)!;

    const broadcasts = events.map((event) => ({
      topic: event.type,
      data: new QueueRecord(event, { id: event.id }),
    }));
    let isSent = false;
    try {
      isSent =
        events.length === 0 || (await this.queue.publishTo(PAYMENT_EVENTS_EXCHANGE, binding, broadcasts));
    } finally {
      if (!isSent) this.pausedUntil.set(binding.queue, performance.now() + FULL_PAUSE_MS);
    }
    if (isSent) await this.cursors.markSent(binding.queue, after, cursor);
    return isSent && hasMore;
  }
}
