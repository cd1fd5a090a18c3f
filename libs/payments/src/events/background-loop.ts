import { setTimeout as sleep } from 'node:timers/promises';
import { Logger } from '@nestjs/common';
import { DependencyDownError, QueueUnavailableError } from '#platform';

export interface LoopTimes {
  /** The longest time between two passes. */
  everyMs: number;
  /** The shortest time between two passes, however often the loop is woken. */
  restMs?: number;
}

/** Runs one pass at a time: when it is woken, and on a timer. A pass that resolves to true is followed by another. */
export class BackgroundLoop {
  private readonly logger: Logger;
  private timer?: NodeJS.Timeout;
  private running: Promise<void> = Promise.resolve();
  private next?: Promise<void>;

  constructor(
    name: string,
    private readonly pass: () => Promise<boolean | void>,
    private readonly times: LoopTimes,
  ) {
    this.logger = new Logger(name);
  }

  start(): void {
    this.timer = setInterval(() => void this.wake(), this.times.everyMs).unref();
    void this.wake();
  }

  stop(): void {
    clearInterval(this.timer);
    this.timer = undefined;
  }

  /** Resolves once a pass that started after this call has ended, with or without success. */
  wake(): Promise<void> {
    if (this.next) return this.next;
    const next = this.running.then(() => {
      this.next = undefined;
      return this.run();
    });
    const { restMs } = this.times;
    this.running = restMs ? next.then(() => sleep(restMs, undefined, { ref: false })) : next;
    return (this.next = next);
  }

  private async run(): Promise<void> {
    try {
      while (this.timer && (await this.pass()));
    } catch (error) {
      // Outages are reported where they are noticed, and the next pass tries again.
      const isOutage = error instanceof DependencyDownError || error instanceof QueueUnavailableError;
      if (this.timer && !isOutage) this.logger.error('A pass failed', { error });
    }
  }
}
