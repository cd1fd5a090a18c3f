import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { RedisQueueClient } from '#queue';
import { DELIVERY_RUNS_QUEUE } from '#topology';

const LONGEST_WAIT_MS = 500;

/** The queue's clock, which all replicas share and tests can move. */
@Injectable()
export class WebhookClock {
  constructor(private readonly queue: RedisQueueClient) {}

  /** While Redis does not answer, this process's own clock stands in, so that endpoints can still be read. */
  async now(): Promise<Date> {
    const fromQueue = this.queue.now(DELIVERY_RUNS_QUEUE).catch(() => undefined);
    return new Date(
      (await Promise.race([fromQueue, sleep(LONGEST_WAIT_MS, undefined, { ref: false })])) ?? Date.now(),
    );
  }
}
