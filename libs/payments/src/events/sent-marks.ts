import type { RedisQueueClient } from '#platform';

/** ARGV: the position that the mark must have reached, or nothing, and its new position. */
const MOVE = `#!lua flags=allow-oom
if ARGV[1] ~= '' and tonumber(redis.call('HGET', KEYS[1], 'position') or -1) < tonumber(ARGV[1]) then return 0 end
redis.call('HSET', KEYS[1], 'position', ARGV[2])
return 1`;

/**
 * Shows when Redis has lost what a subscription was sent. After each page, every shard of the queue is marked with
 * the page's last position. A mark lies in its shard's slot, so it is lost or goes back with the shard's messages.
 */
export class SentMarks {
  constructor(
    private readonly queue: RedisQueueClient,
    private readonly logName: string,
  ) {}

  /** The lowest mark, or undefined if a shard has none. */
  async lowest(queue: string): Promise<number | undefined> {
    const marks = await this.forEachShard(queue, (key) =>
      this.queue.command<string | null>(key, 'HGET', key, 'position'),
    );
    return marks.includes(null) ? undefined : Math.min(...marks.map(Number));
  }

  /** False if a mark has fallen below `from`. Redis may then have lost the page too, so that mark stays. */
  async move(queue: string, { from = '', to }: { from?: string; to: string }): Promise<boolean> {
    const moved = await this.forEachShard(queue, (key) =>
      this.queue.command(key, 'EVAL', MOVE, 1, key, from, to),
    );
    return moved.every(Boolean);
  }

  async delete(queue: string): Promise<void> {
    await this.forEachShard(queue, (key) => this.queue.command(key, 'DEL', key));
  }

  private async forEachShard<Reply>(queue: string, ask: (key: string) => Promise<Reply>): Promise<Reply[]> {
    return Promise.all((await this.queue.shardKeys(queue, `${this.logName}-sent`)).map(ask));
  }
}
