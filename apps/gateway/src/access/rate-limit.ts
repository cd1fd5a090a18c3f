import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { Batcher, ClientSettings, Problem, RedisQueueClient } from '#platform';
import { sendProblem } from '../http/problems.js';
import type { Hook } from '../http/hook.js';

/** A request can wait for two calls, and then 2.5 s for its push, and is owed its answer within 3 s. */
const TIMEOUT_MS = 200;

// A bucket of one second's requests, refilled on Redis's clock. Answers how many of those asked for may pass.
const TAKE_TOKENS = `
local rate, wanted = tonumber(ARGV[1]), tonumber(ARGV[2])
local time = redis.call('TIME')
local now = time[1] + time[2] / 1e6
local bucket = redis.call('HMGET', KEYS[1], 'tokens', 'at')
local tokens = math.min(rate, (bucket[1] or rate) + math.max(0, now - (bucket[2] or now)) * rate)
local granted = math.min(wanted, math.floor(tokens))
if granted > 0 then
  redis.call('HSET', KEYS[1], 'tokens', tokens - granted, 'at', now)
  redis.call('EXPIRE', KEYS[1], 60)
end
return granted`;

/** RATE_LIMIT requests a second for each key, over all replicas. */
@Injectable()
export class RateLimit {
  /** Absent while there is no limit. */
  readonly hook?: Hook;

  constructor(
    { rateLimit: rate }: ClientSettings,
    private readonly queue: RedisQueueClient,
  ) {
    if (!rate) return;
    const refusal = new Problem(429, `This key may make ${rate} requests a second`, {
      headers: { 'retry-after': '1' },
    });
    // The requests of one key that arrive together share one call to Redis.
    const admissions = new Batcher<string, boolean>((keyNames) => this.admit(keyNames, rate), {
      maxItems: Infinity,
    });
    this.hook = ({ client: { keyName } }, reply, done) => {
      void admissions
        .add(keyName, keyName)
        .then((isAdmitted) => (isAdmitted ? done() : sendProblem(reply, refusal)));
    };
  }

  /** Without Redis everything passes: the limit guards against load, and must not be an outage of its own. */
  private async admit(keyNames: string[], rate: number): Promise<boolean[]> {
    const wanted = keyNames.length;
    const bucket = this.queue.key(`paybelt:rate-limit:${keyNames[0]}`);
    const taking = this.queue.command<number>(bucket, 'EVAL', TAKE_TOKENS, 1, bucket, rate, wanted);
    const granted = await Promise.race([taking, sleep(TIMEOUT_MS, wanted, { ref: false })]).catch(
      () => wanted,
    );
    return keyNames.map((_, place) => place < granted);
  }
}
