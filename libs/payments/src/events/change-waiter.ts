import { type BeforeApplicationShutdown, Injectable } from '@nestjs/common';
import { DependencyDownError, RedisQueueClient } from '#platform';
import { CHANGES_CHANNEL } from './change-notifier.js';

/** Past this many waiting requests, a further one gets the usual answer at once. */
const MOST_WAITERS = 20_000;

/** The gateway's side of `Prefer: wait`: it reads an object again whenever a processor says that it has changed. */
@Injectable()
export class ChangeWaiter implements BeforeApplicationShutdown {
  private readonly wakers = new Map<string, Set<() => void>>();
  private watching?: Promise<unknown>;
  private count = 0;
  private isStopping = false;

  constructor(private readonly queue: RedisQueueClient) {}

  /**
   * Resolves to what `read` gives as soon as `isDone` holds for it, or to undefined once `waitMs` have passed.
   * `id` is that of the payment or refund whose changes matter. While a server is down, it goes on waiting.
   */
  async until<Value>(
    id: string,
    waitMs: number,
    read: () => Promise<Value | undefined>,
    isDone: (value: Value) => boolean,
  ): Promise<Value | undefined> {
    if (waitMs <= 0 || this.count >= MOST_WAITERS) return undefined;
    let hasChanged: boolean;
    let isLate = false;
    let resume: (() => void) | undefined;
    const wake = (): void => {
      hasChanged = true;
      resume?.();
    };
    const timer = setTimeout(() => {
      isLate = true;
      wake();
    }, waitMs);
    this.add(id, wake);
    try {
      await this.watch();
      for (;;) {
        hasChanged = false;
        const value = await read().catch(ignoreOutage);
        if (value !== undefined && isDone(value)) return value;
        if (isLate || this.isStopping) return undefined;
        if (!hasChanged) await new Promise<void>((resolve) => (resume = resolve));
      }
    } finally {
      clearTimeout(timer);
      this.remove(id, wake);
    }
  }

  /** Waiting requests get their usual answer, so that they do not hold up the shutdown. */
  beforeApplicationShutdown(): void {
    this.isStopping = true;
    this.wakeAll();
  }

  /** A gateway on which nobody ever waits is spared the notifications. */
  private watch(): Promise<unknown> {
    this.watching ??= this.queue
      .watch(
        CHANGES_CHANNEL,
        (ids) => this.wakeFor(ids),
        () => this.wakeAll(),
      )
      .catch(() => (this.watching = undefined));
    return this.watching;
  }

  private wakeFor(ids: string): void {
    if (this.count === 0) return;
    for (const id of ids.split(',')) this.wakers.get(id)?.forEach((wake) => wake());
  }

  private wakeAll(): void {
    for (const wakers of this.wakers.values()) wakers.forEach((wake) => wake());
  }

  private add(id: string, wake: () => void): void {
    this.count++;
    this.wakers.set(id, (this.wakers.get(id) ?? new Set()).add(wake));
  }

  private remove(id: string, wake: () => void): void {
    this.count--;
    const wakers = this.wakers.get(id)!;
    wakers.delete(wake);
    if (wakers.size === 0) this.wakers.delete(id);
  }
}

function ignoreOutage(error: unknown): undefined {
  if (!(error instanceof DependencyDownError)) throw error;
  return undefined;
}
