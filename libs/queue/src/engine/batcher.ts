import { QueueUnavailableError } from '../errors.js';

const BATCH_MESSAGES = 1000;
const BATCH_BYTES = 4 * 2 ** 20;
/** While Redis keeps answering, a batch gets this long however long it has queued behind others. */
const LEAST_TIME_MS = 1000;

interface Entry<Item, Result> {
  item: Item;
  addedAt: number;
  resolve(result: Result): void;
  reject(error: unknown): void;
}

type Flush<Item, Result> = (items: Item[], deadline: number) => Promise<Result[]>;

/**
 * Gathers what is added under one key within a turn of the event loop, or while the last batch is away.
 * A key has one batch away at a time, which keeps its items in order through redirects and retries.
 */
export class Batcher<Item extends { messages: { bytes: number }[] }, Result> {
  private readonly lines = new Map<string, { entries: Entry<Item, Result>[]; done: Promise<void> }>();

  constructor(
    private readonly timeout: number,
    private readonly flush: Flush<Item, Result>,
  ) {}

  add(key: string, item: Item): Promise<Result> {
    let line = this.lines.get(key);
    if (!line) {
      const entries: Entry<Item, Result>[] = [];
      line = { entries, done: this.serve(key, entries) };
      this.lines.set(key, line);
    }
    const { entries } = line;
    return new Promise((resolve, reject) =>
      entries.push({ item, addedAt: performance.now(), resolve, reject }),
    );
  }

  async drained(): Promise<void> {
    await Promise.all([...this.lines.values()].map(({ done }) => done));
  }

  private async serve(key: string, entries: Entry<Item, Result>[]): Promise<void> {
    let leastTime = Math.min(LEAST_TIME_MS, this.timeout);
    await new Promise(setImmediate);
    while (entries.length > 0) {
      const batch = entries.splice(0, this.batchLength(entries));
      try {
        const deadline = Math.max(batch[0].addedAt + this.timeout, performance.now() + leastTime);
        if (deadline <= performance.now()) throw new QueueUnavailableError('Redis did not answer in time');
        const results = await this.flush(
          batch.map(({ item }) => item),
          deadline,
        );
        batch.forEach((entry, index) => entry.resolve(results[index]));
        leastTime = Math.min(LEAST_TIME_MS, this.timeout);
      } catch (error) {
        for (const entry of batch) entry.reject(error);
        leastTime = 0;
      }
      await new Promise(setImmediate);
    }
    this.lines.delete(key);
  }

  private batchLength(entries: Entry<Item, Result>[]): number {
    let [length, messages, bytes] = [0, 0, 0];
    while (length < entries.length && messages < BATCH_MESSAGES && bytes < BATCH_BYTES) {
      for (const message of entries[length++].item.messages) {
        messages++;
        bytes += message.bytes;
      }
    }
    return length;
  }
}
