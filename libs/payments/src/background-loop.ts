import { setTimeout as sleep } from 'node:timers/promises';
import { Logger } from '@nestjs/common';
import { DependencyDownError, QueueUnavailableError } from '#platform';

const RETRY_MS = 5000;

/** `more` if there may be more to do at once, and `blocked` if it has to be tried again later. */
export type PassResult = 'more' | 'done' | 'blocked';

export interface LoopTimes {
  /** The longest time between two passes. Without it, the loop runs only when it is woken. */
  everyMs?: number;
  /** How long a pass waits after the loop is woken, so that it serves many calls at once. */
  delayMs?: number;
}

/** Runs one pass at a time, from `start` until `stop`. A pass that fails or is blocked is tried again. */
export class BackgroundLoop {
  private readonly logger: Logger;
  private timer?: NodeJS.Timeout;
  private isStarted = false;
  private running: Promise<void> = Promise.resolve();
  private next?: Promise<void>;

  constructor(
    name: string,
    private readonly pass: () => Promise<PassResult | void>,
    private readonly times: LoopTimes,
  ) {
    this.logger = new Logger(name);
  }

  start(): void {
    this.isStarted = true;
    void this.wake();
  }

  stop(): void {
    this.isStarted = false;
    clearTimeout(this.timer);
  }

  /** Resolves once a pass that started after this call has ended, with or without success. */
  wake(): Promise<void> {
    const { delayMs } = this.times;
    this.next ??= this.running = this.running.then(async () => {
      if (delayMs) await sleep(delayMs, undefined, { ref: false });
      this.next = undefined;
      await this.run();
    });
    return this.next;
  }

  private async run(): Promise<void> {
    clearTimeout(this.timer);
    let result: PassResult | void = 'more';
    while (this.isStarted && result === 'more')
      result = await this.pass().catch((error) => this.report(error));
    const waitMs = this.times.everyMs ?? (result === 'blocked' ? RETRY_MS : undefined);
    if (this.isStarted && waitMs) this.timer = setTimeout(() => void this.wake(), waitMs).unref();
  }

  /** An outage is logged by the connection that notices it. */
  private report(error: unknown): PassResult {
    const isOutage = error instanceof DependencyDownError || error instanceof QueueUnavailableError;
    if (this.isStarted && !isOutage) this.logger.error('A pass failed', { error });
    return 'blocked';
  }
}
