import { Injectable, Logger } from '@nestjs/common';
import { BackgroundTasks, Clock, QueueUnavailableError, RedisQueueClient } from '#platform';
import { PAYMENTS_QUEUE } from '#topology';
import { PaymentHooks } from '../model/payment-hooks.js';

const LOOK_EVERY_MS = 60_000;
const AT_MOST_EVERY_MS = 3_600_000;

const WANT = `#!lua flags=allow-oom
redis.call('HSET', KEYS[1], 'is_wanted', 1)`;
/** ARGV: now, the time between two rewrites. Returns 1 to the one caller that is to ask. */
const TAKE_TURN = `#!lua flags=allow-oom
local is_wanted, asked_at = unpack(redis.call('HMGET', KEYS[1], 'is_wanted', 'asked_at'))
if is_wanted ~= '1' or ARGV[1] - (asked_at or 0) < tonumber(ARGV[2]) then return 0 end
redis.call('HSET', KEYS[1], 'is_wanted', 0, 'asked_at', ARGV[1])
return 1`;

/** Redis's append-only file holds every message that was ever pushed, until it is rewritten. */
@Injectable()
export class AofRewriter {
  private readonly logger = new Logger(AofRewriter.name);
  private readonly key: string;

  constructor(
    private readonly queue: RedisQueueClient,
    private readonly clock: Clock,
    hooks: PaymentHooks,
    tasks: BackgroundTasks,
  ) {
    this.key = queue.key('paybelt:aof-rewrite');
    hooks.register({ afterRedact: () => this.run(WANT).then(() => true) });
    tasks.add("rewrite Redis's file after an erasure", () => this.rewrite(), { everyMs: LOOK_EVERY_MS });
  }

  private async rewrite(): Promise<void> {
    if (!(await this.run(TAKE_TURN, this.clock.now(), AT_MOST_EVERY_MS))) return;
    // On a Cluster these keys lead to each primary. One that is asked twice answers that it has already begun.
    for (const key of [this.key, ...(await this.queue.shardKeys(PAYMENTS_QUEUE, 'any'))]) {
      try {
        await this.queue.command(key, 'BGREWRITEAOF');
      } catch (error) {
        if (/already in progress/.test((error as Error).message)) continue;
        if (error instanceof QueueUnavailableError) return void (await this.run(WANT));
        return this.logger.warn('Redis refuses BGREWRITEAOF, so an erased payer stays in its file for now');
      }
    }
  }

  private run(script: string, ...args: number[]): Promise<unknown> {
    return this.queue.command(this.key, 'EVAL', script, 1, this.key, ...args);
  }
}
