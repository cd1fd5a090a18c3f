import { performance } from 'node:perf_hooks';
import { setImmediate } from 'node:timers';

export interface BatcherOptions<Item> {
  /** A batch is closed once it has reached either limit, so its last item may take it past them. */
  maxItems: number;
  maxBytes?: number;
  bytesOf?(item: Item): number;
  /** For items that stand for several things. Each counts as one by default. */
  countOf?(item: Item): number;
}

export interface BatchFacts {
  /** When the batch's oldest item was added, by `performance.now()`. */
  addedAt: number;
  /** Whether the batch had to wait for one that failed. */
  followsFailure: boolean;
}

/** Resolves to one result for each item, in order. If it rejects, all the items do. */
export type Flush<Item, Result> = (items: Item[], facts: BatchFacts) => Promise<Result[]>;

interface Batch<Item, Result> {
  items: Item[];
  resolvers: ((result: Result | Promise<Result>) => void)[];
  count: number;
  bytes: number;
  addedAt: number;
}

/**
 * Gathers the items that are added within one pass of the event loop, or while the previous batch is being flushed.
 * Each key has one flush under way at a time, which keeps its items in order.
 */
export class Batcher<Item, Result = void> {
  private readonly backlogs = new Map<string, { batches: Batch<Item, Result>[]; done: Promise<void> }>();

  constructor(
    private readonly flush: Flush<Item, Result>,
    private readonly options: BatcherOptions<Item>,
  ) {}

  add(item: Item, key = ''): Promise<Result> {
    const batch = this.openBatch(key);
    batch.items.push(item);
    batch.count += this.options.countOf?.(item) ?? 1;
    batch.bytes += this.options.bytesOf?.(item) ?? 0;
    return new Promise((resolve) => batch.resolvers.push(resolve));
  }

  /** Resolves once everything that was added so far has been flushed. */
  async drained(): Promise<void> {
    await Promise.all([...this.backlogs.values()].map(({ done }) => done));
  }

  private openBatch(key: string): Batch<Item, Result> {
    let backlog = this.backlogs.get(key);
    if (!backlog) {
      const batches: Batch<Item, Result>[] = [];
      backlog = { batches, done: this.flushAll(key, batches) };
      this.backlogs.set(key, backlog);
    }
    const { maxItems, maxBytes = Infinity } = this.options;
    const last = backlog.batches.at(-1);
    if (last && last.count < maxItems && last.bytes < maxBytes) return last;
    const batch = { items: [], resolvers: [], count: 0, bytes: 0, addedAt: performance.now() };
    backlog.batches.push(batch);
    return batch;
  }

  private async flushAll(key: string, batches: Batch<Item, Result>[]): Promise<void> {
    for (let followsFailure = false; ;) {
      await new Promise((resolve) => setImmediate(resolve));
      const batch = batches.shift();
      if (!batch) break;
      try {
        const results = await this.flush(batch.items, { addedAt: batch.addedAt, followsFailure });
        batch.resolvers.forEach((resolve, index) => resolve(results[index]));
        followsFailure = false;
      } catch (error) {
        for (const resolve of batch.resolvers) resolve(Promise.reject(error));
        followsFailure = true;
      }
    }
    this.backlogs.delete(key);
  }
}
