import type { EntityManager } from 'typeorm';
import {
  type BackgroundTask,
  type BackgroundTasks,
  type Binding,
  type Database,
  DependencyDownError,
  exclusively,
  type PassResult,
  type RedisQueueClient,
} from '#platform';
import type { EventSubscription } from './event-log.entity.js';
import type { BroadcastPage, PublishedLog } from './published-log.js';
import { SubscriptionCursors } from './subscription-cursors.js';

const MAINTAIN_EVERY_MS = 1000;
const LOCK_WAIT_SECONDS = 5;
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
  /** The log's head, as read before this process last read the bindings. */
  private lastHead = '0';

  constructor(
    private readonly queue: RedisQueueClient,
    private readonly database: Database,
    tasks: BackgroundTasks,
    private readonly log: PublishedLog,
  ) {
    this.task = tasks.add(`feed the subscriptions of ${log.exchange}`, () => this.pass(), {
      everyMs: MAINTAIN_EVERY_MS,
    });
    this.cursors = new SubscriptionCursors(queue, log);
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

  /** Resolves once every page that any processor had read before this call has been sent or given up. */
  async untilSent(): Promise<void> {
    await this.locked(() => Promise.resolve());
  }

  private async pass(): Promise<PassResult> {
    const readBindings = (): Promise<Binding[]> => this.queue.inspector.bindings(this.log.exchange);
    const head = await this.log.head();
    const isBusy = head !== this.lastHead && performance.now() - this.maintainedAt < MAINTAIN_EVERY_MS;
    let hasMore = false;
    if (!isBusy || (await readBindings()).length > 0) {
      await this.locked(async (manager) => {
        const bindings = await readBindings();
        const rows = await this.cursors.read(manager, bindings, this.lastHead);
        hasMore = await this.sendPages(manager, rows, head);
        if (isBusy) return;
        this.maintainedAt = performance.now();
        await this.cursors.maintain(manager, bindings, head);
      });
    }
    this.lastHead = head;
    return hasMore ? 'more' : 'done';
  }

  /** Resolves to whether there is more to send at once. */
  private async sendPages(manager: EntityManager, rows: EventSubscription[], head: string): Promise<boolean> {
    for (const [queue, until] of this.pausedUntil)
      if (until < performance.now()) this.pausedUntil.delete(queue);
    const behind = rows.filter(
      ({ queue, sent }) => Number(sent) < Number(head) && !this.pausedUntil.has(queue),
    );
    // Subscriptions that are equally far and want the same topics share a read.
    const pages = new Map<string, Promise<BroadcastPage>>();
    const results = await Promise.allSettled(
      behind.map(async (row) => {
        const { topics } = row.binding!;
        const pageKey = JSON.stringify([row.sent, topics]);
        if (!pages.has(pageKey)) pages.set(pageKey, this.log.read(row.sent, topics, manager));
        return this.sendPage(manager, row, await pages.get(pageKey)!);
      }),
    );
    for (const result of results) if (result.status === 'rejected') throw result.reason;
    return results.some((result) => result.status === 'fulfilled' && result.value);
  }

  private async sendPage(
    manager: EntityManager,
    row: EventSubscription,
    page: BroadcastPage,
  ): Promise<boolean> {
    const { broadcasts, cursor, hasMore } = page;
    const send = async (): Promise<boolean> =>
      broadcasts.length === 0 || this.queue.publishTo(this.log.exchange, row.binding!, broadcasts);
    let isSent = false;
    try {
      isSent = await this.cursors.advance(manager, row, cursor, send);
    } finally {
      if (!isSent) this.pausedUntil.set(row.queue, performance.now() + FULL_PAUSE_MS);
    }
    return isSent && hasMore;
  }

  /** Pages are read and sent only under this lock. */
  private async locked(work: (manager: EntityManager) => Promise<void>): Promise<void> {
    const lock = { name: `feed-${this.log.name}`, waitSeconds: LOCK_WAIT_SECONDS };
    if (await this.database.run((manager) => exclusively(manager, lock, () => work(manager)))) return;
    throw new DependencyDownError(
      `Another processor is still feeding the subscriptions of ${this.log.exchange}`,
    );
  }
}
