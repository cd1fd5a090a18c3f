import type { RedisQueueClient } from '../nest/client.js';
import { newId } from '../redis/message-id.js';

/** If the relay that holds the lock dies or freezes, another takes over after this long. */
const LEASE_MS = 5000;
const TAKE = `
local holder = redis.call('GET', KEYS[1])
if holder and holder ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return 1`;
const RELEASE = `if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end`;

/**
 * Lets one relay work at a time, so that replicas do not all push the same rows. If it lapses under a slow relay, two
 * push the same rows in the same order, and the queue drops the second copy by its id.
 */
export class OutboxLock {
  private readonly token = newId();
  private readonly key: string;

  constructor(
    private readonly client: RedisQueueClient,
    database: string,
  ) {
    this.key = client.key(`paybelt:outbox:${database}`);
  }

  /** Takes the lock, or renews it. False if another relay has it. */
  async take(): Promise<boolean> {
    return (await this.client.command(this.key, 'eval', TAKE, 1, this.key, this.token, LEASE_MS)) === 1;
  }

  async release(): Promise<void> {
    await this.client.command(this.key, 'eval', RELEASE, 1, this.key, this.token);
  }
}
