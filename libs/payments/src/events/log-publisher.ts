import { setTimeout as sleep } from 'node:timers/promises';
import type {
  BackgroundTask,
  BackgroundTasks,
  Binding,
  Database,
  PassResult,
  RedisQueueClient,
} from '#platform';
import type { BroadcastPage, PublishedLog } from './published-log.js';
import { SubscriptionCursors } from './subscription-cursors.js';

const MAINTAIN_EVERY_MS = 1000;
const LOCK_MS = 3000;
const LOCK_RETRY_MS = 25;
/** How long a subscription that is past its share of Redis is left alone. */
const FULL_PAUSE_MS = 1000;
const LONGEST_FLUSH_MS = 500;

/**
 * Feeds each subscription of an exchange from a log in MySQL. Each has a cursor of its own, so one that Redis
 * has no room for, or has lost, catches up later and holds up nobody.
 */
export abstract class LogPublisher {
  private readonly task: BackgroundTask;
  private readonly cursors: SubscriptionCursors;
  private readonly pausedUntil = new Map<string, number>();
  private latestPass = Promise.resolve();
  private maintainedAt = -Infinity;

  constructor(
    private readonly queue: RedisQueueClient,
    database: Database,
    tasks: BackgroundTasks,
    private readonly log: PublishedLog,
  ) {
    this.task = tasks.add(`feed the subscriptions of ${log.exchange}`, () => this.pass(), {
      everyMs: MAINTAIN_EVERY_MS,
    });
    this.cursors = new SubscriptionCursors(database, queue, log);
  }

  /** Tells the publisher that the log has grown. */
  wake(): void {
    this.latestPass = this.task.wake();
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

  /** Publishes what is committed to each subscription that has room for it, or rejects. */
  async publishCommitted(): Promise<void> {
    while ((await this.pass()) === 'more');
  }

  /** Runs `work` while no replica publishes. The lock only saves repeats, which subscribers must bear anyway. */
  async whileLocked<Result>(work: () => Promise<Result>): Promise<Result> {
    const key = this.queue.key(`paybelt:${this.log.name}-publisher`);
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
      const { position } = await this.cursors.sentTo(binding);
      if (Number(position) < Number(head)) behind.push(binding);
    }
    if (behind.length === 0) return 'done';

    // Subscriptions that are equally far and want the same topics share a read.
    const pages = new Map<string, Promise<BroadcastPage>>();
    const results = await this.whileLocked(() =>
      Promise.allSettled(behind.map((binding) => this.sendPage(binding, pages))),
    );
    for (const result of results) if (result.status === 'rejected') throw result.reason;
    return results.some((result) => result.status === 'fulfilled' && result.value) ? 'more' : 'done';
  }

  /** Resolves to whether there is more to send at once. */
  private async sendPage(binding: Binding, pages: Map<string, Promise<BroadcastPage>>): Promise<boolean> {
    const sent = await this.cursors.sentTo(binding);
    const pageKey = JSON.stringify([sent.position, binding.topics]);
    if (!pages.has(pageKey)) pages.set(pageKey, this.log.read(sent.position, binding.topics));
    const { broadcasts, cursor, hasMore } = await pages.get(pageKey)!;

    let isSent = false;
    try {
      isSent =
        broadcasts.length === 0 || (await this.queue.publishTo(this.log.exchange, binding, broadcasts));
    } finally {
      if (!isSent) this.pausedUntil.set(binding.queue, performance.now() + FULL_PAUSE_MS);
    }
    if (isSent) await this.cursors.markSent(sent, cursor);
    return isSent && hasMore;
  }
}
