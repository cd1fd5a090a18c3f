import { RedisRefusedError } from '../errors.js';
import { checkQueueName, REGISTRY_KEY, type Shard, shardsOf } from './keys.js';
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

  constructor(
    private readonly link: RedisLink,
    private readonly declared: Record<string, number> = {},
  ) {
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
          `producers and consumers, and run HDEL ${REGISTRY_KEY} ${queue}`,
      );
    }
    const shards = shardsOf(queue, count);
    this.registered.set(queue, shards);
    return shards;
  }

  /** For programs that only look: leaves no trace of a queue that does not exist. */
  async find(queue: string): Promise<Shard[]> {
    checkQueueName(queue);
    return this.registered.get(queue) ?? shardsOf(queue, Number((await this.send('hget', queue)) ?? 1));
  }

  names(): Promise<string[]> {
    return this.send('hkeys');
  }

  async forget(queue: string): Promise<void> {
    this.registered.delete(queue);
    await this.send('hdel', queue);
  }

  /** Brings the entries back if Redis has lost them. */
  async restore(): Promise<void> {
    const [first] = this.registered.keys();
    if (first === undefined || (await this.send('hexists', first)) === 1) return;
    await this.store([...this.registered].flatMap(([queue, shards]) => [queue, shards.length]));
  }

  private store(namesAndCounts: (string | number)[]): Promise<number[]> {
    return this.link.run(REGISTRY_KEY, (primary) =>
      primary.evaluate(REGISTER, [REGISTRY_KEY], namesAndCounts),
    );
  }

  private send<Reply>(command: string, ...args: string[]): Promise<Reply> {
    return this.link.run(REGISTRY_KEY, (primary) => primary.send(command, [REGISTRY_KEY, ...args]));
  }
}
