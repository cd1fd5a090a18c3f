import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { ClientSettings, Problem, RedisQueueClient } from '#platform';
import { sendProblem } from '../http/problems.js';
import type { Hook } from '../http/hook.js';

/** Short, since a client is owed its 503 within 3 s and the push may wait 2.5 s. */
const PATIENCE_MS = 250;

// A bucket of one second's requests, refilled on Redis's clock. Answers how many of those asked for may pass.
const TAKE = `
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
  private readonly turns = new Map<string, { wanted: number; granted: Promise<number> }>();

  constructor(
    { rateLimit: rate }: ClientSettings,
    private readonly queue: RedisQueueClient,
  ) {
    if (!rate) return;
    const refusal = new Problem(429, `This key may make ${rate} requests a second`, {
      headers: { 'retry-after': '1' },
    });
    this.hook = (request, reply, done) => {
      void this.admit(request.client.keyName, rate).then((may) =>
        may ? done() : sendProblem(reply, refusal),
      );
    };
  }

  /** The requests of one event-loop turn share one call to Redis. */
  private async admit(key: string, rate: number): Promise<boolean> {
    let turn = this.turns.get(key);
    if (!turn) this.turns.set(key, (turn = { wanted: 0, granted: this.take(key, rate) }));
    const place = turn.wanted++;
    return place < (await turn.granted);
  }

  // Without Redis everything passes: the limit guards against load, and must not be an outage of its own.
  private async take(key: string, rate: number): Promise<number> {
    await nextTurn();
    const { wanted } = this.turns.get(key)!;
    this.turns.delete(key);
    const bucket = `paybelt:rate-limit:${key}`;
    const granted = this.queue.command<number>(bucket, 'EVAL', TAKE, 1, bucket, rate, wanted);
    return Promise.race([granted, sleep(PATIENCE_MS, wanted, { ref: false })]).catch(() => wanted);
  }
}
