import { RedisRefusedError } from '../errors.js';
import { checkQueueName, keyOf, REGISTRY_KEY, type Shard, shardsOf } from './keys.js';
import type { RedisLink } from './link.js';
import { script } from './script.js';

const MAX_SHARDS = 128;

const REGISTER = script(
  ['allow-oom'],
  String.raw`
local counts = {}
for i = 1, #ARGV, 2 do
  redis.call('HSETNX', KEYS[1], ARGV[i], ARGV[i + 1])
  counts[#counts + 1] = tonumber(redis.call('HGET', KEYS[1], ARGV[i]))
end
return counts
`,
);

/** Which shards each queue has. Redis keeps the number, since two programs that disagreed would strand messages. */
export class Registry {
  private readonly registered = new Map<string, Shard[]>();
  private readonly key: string;

  constructor(
    private readonly link: RedisLink,
    private readonly declared: Record<string, number> = {},
  ) {
    this.key = keyOf(link, REGISTRY_KEY);
    for (const [queue, count] of Object.entries(declared)) {
      if (!Number.isInteger(count) || count < 1 || count > MAX_SHARDS) {
        throw new RangeError(`The queue "${queue}" needs a whole number of shards from 1 to ${MAX_SHARDS}`);
      }
    }
  }

  /** For programs that use the queue: the first of them fixes the number. */
  async register(queue: string): Promise<Shard[]> {
    const known = this.registered.get(queue);
    if (known) return known;
    checkQueueName(queue);
    const declared = Object.hasOwn(this.declared, queue) ? this.declared[queue] : undefined;
    const [count] = await this.store([queue, declared ?? 1]);
    if (declared !== undefined && declared !== count) {
      throw new RedisRefusedError(
        `The queue "${queue}" has ${count} shard(s), not ${declared}. To change that, drain it, stop its ` +
          `producers and consumers, and run HDEL ${this.key} ${queue}`,
      );
    }
    const shards = shardsOf(keyOf(this.link, queue), count);
    this.registered.set(queue, shards);
    return shards;
  }

  /** For programs that only look: leaves no trace of a queue that does not exist. */
  async find(queue: string): Promise<Shard[]> {
    checkQueueName(queue);
    return (
      this.registered.get(queue) ??
      shardsOf(keyOf(this.link, queue), Number((await this.send('hget', queue)) ?? 1))
    );
  }

  names(): Promise<string[]> {
    return this.send('hkeys');
  }

  async allShards(): Promise<Shard[]> {
    const counts = await this.send<Record<string, string>>('hgetall');
    return Object.entries(counts).flatMap(([queue, count]) =>
      shardsOf(keyOf(this.link, queue), Number(count)),
    );
  }

  async forget(queue: string): Promise<void> {
    this.registered.delete(queue);
    await this.send('hdel', queue);
  }

  /** Brings the entries back if Redis lacks one of these queues. Any other may have been deleted on purpose. */
  async restore(consumed: string[]): Promise<void> {
    const own = consumed.filter((queue) => this.registered.has(queue));
    if (own.length === 0 || !(await this.send<(string | null)[]>('hmget', ...own)).includes(null)) return;
    await this.store([...this.registered].flatMap(([queue, shards]) => [queue, shards.length]));
  }

  private store(namesAndCounts: (string | number)[]): Promise<number[]> {
    return this.link.run(this.key, (primary) => primary.evaluate(REGISTER, [this.key], namesAndCounts));
  }

  private send<Reply>(command: string, ...args: string[]): Promise<Reply> {
    return this.link.run(this.key, (primary) => primary.send(command, [this.key, ...args]));
  }
}
