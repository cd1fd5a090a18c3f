import type { RedisQueueClient } from '#queue';

/** Below this, a difference between the two clocks cannot be told from the time that Redis's answer took. */
const TOLERANCE_MS = 50;

/**
 * The time of day for everything that is stored or scheduled. It follows the queues' clock in Redis, which all
 * processes share and a test can advance. Durations within one process are measured with `performance.now()`.
 */
export class Clock {
  private offsetMs = 0;

  constructor(
    private readonly queue: RedisQueueClient,
    private readonly queueName: string,
  ) {}

  /** Needs no round trip, so it also works while Redis is down. */
  now(): number {
    return Date.now() + this.offsetMs;
  }

  date(): Date {
    return new Date(this.now());
  }

  /** Asks Redis for the time. Use it where a decision must not be made on a clock that was advanced just now. */
  async sync(): Promise<number> {
    const askedAt = Date.now();
    const time = await this.queue.now(this.queueName);
    // Redis read its clock between the question and the answer, so any offset between these two may be the true one.
    const [least, most] = [time - Date.now(), time - askedAt];
    if (this.offsetMs < least - TOLERANCE_MS) this.offsetMs = least;
    else if (this.offsetMs > most + TOLERANCE_MS) this.offsetMs = most;
    return time;
  }
}
