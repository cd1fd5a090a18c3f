import { randomUUID } from 'node:crypto';
import type { RedisQueueClient } from '#platform';

/** ARGV: a field, its value. */
const SET = `#!lua flags=allow-oom
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])`;
/** ARGV: the position that the mark must have reached, its new position, and the token that it must hold. */
const MOVE = `#!lua flags=allow-oom
local position, token = unpack(redis.call('HMGET', KEYS[1], 'position', 'token'))
if tonumber(position or -1) < tonumber(ARGV[1]) or token ~= ARGV[3] then return 0 end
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

  set(queue: string, position: string): Promise<void> {
    return this.setField(queue, 'position', position);
  }

  /** Names the Redis processes that hold the queue. A restart or a failover changes it. */
  async servers(queue: string): Promise<string> {
    const infos = await this.forEachShard(queue, (key) => this.queue.command<string>(key, 'INFO', 'server'));
    return infos.map((info) => /run_id:(\w+)/.exec(info)?.[1]).join();
  }

  /**
   * Marks a page that was sent after `servers` was read. False if Redis may have lost it:
   * 1. A wipe has taken the mark, or a failover has taken it back below `from`.
   * 2. Redis came back without the page before the token was written, which changes `servers`.
   * 3. It came back without the page later, and then lacks the token too, since that was written after the page.
   */
  async move(queue: string, page: { from: string; to: string; servers: string }): Promise<boolean> {
    const token = randomUUID();
    await this.setField(queue, 'token', token);
    if ((await this.servers(queue)) !== page.servers) return false;
    const moved = await this.forEachShard(queue, (key) =>
      this.queue.command(key, 'EVAL', MOVE, 1, key, page.from, page.to, token),
    );
    return moved.every(Boolean);
  }

  async delete(queue: string): Promise<void> {
    await this.forEachShard(queue, (key) => this.queue.command(key, 'DEL', key));
  }

  private async setField(queue: string, field: string, value: string): Promise<void> {
    await this.forEachShard(queue, (key) => this.queue.command(key, 'EVAL', SET, 1, key, field, value));
  }

  private async forEachShard<Reply>(queue: string, ask: (key: string) => Promise<Reply>): Promise<Reply[]> {
    return Promise.all((await this.queue.shardKeys(queue, `${this.logName}-sent`)).map(ask));
  }
}
