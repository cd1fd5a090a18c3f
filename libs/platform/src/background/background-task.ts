import { setTimeout as sleep } from 'node:timers/promises';

const RETRY_MS = 5000;

/** `more` if there may be more to do at once, and `blocked` if the pass has to be tried again later. */
export type PassResult = 'more' | 'done' | 'blocked';

/** One bounded piece of a task's work. The signal aborts when the task is stopped. */
export type Pass = (signal: AbortSignal) => Promise<PassResult | void>;

export interface TaskTimes {
  /** The longest time between two runs. Without it, the task runs at its start and when it is woken. */
  everyMs?: number;
  /** How long a run waits after `wake()`, so that it serves many calls at once. */
  delayMs?: number;
}

/** Hears how each run has ended. `failure` is undefined after a success. */
export type RunObserver = (failure: { error: unknown } | undefined) => Promise<void>;

/** A run repeats the pass until that has no more to do. Runs never overlap. */
export class BackgroundTask {
  private readonly stopping = new AbortController();
  private timer?: NodeJS.Timeout;
  private isStarted = false;
  private lastRun: Promise<unknown> = Promise.resolve();
  private wokenRun?: Promise<void>;

  constructor(
    readonly name: string,
    private readonly pass: Pass,
    private readonly times: TaskTimes,
    private readonly observe: RunObserver,
  ) {}

  start(): void {
    this.isStarted = true;
    void this.wake();
  }

  /** Resolves once the pass that is under way has ended. No other starts afterwards. */
  async stop(): Promise<void> {
    this.stopping.abort();
    clearTimeout(this.timer);
    await this.lastRun;
  }

  /** Resolves once a run that began after this call has ended, with or without success. */
  wake(): Promise<void> {
    this.wokenRun ??= this.enqueue(async () => {
      const { delayMs } = this.times;
      if (delayMs) await sleep(delayMs, undefined, { signal: this.stopping.signal }).catch(() => undefined);
      this.wokenRun = undefined;
      await this.run().catch(() => undefined);
    });
    return this.wokenRun;
  }

  /** Does all that is to be done now, and rejects if that fails. */
  runOnce(): Promise<Exclude<PassResult, 'more'>> {
    return this.enqueue(() => this.run());
  }

  private enqueue<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.lastRun.then(work);
    this.lastRun = result.catch(() => undefined);
    return result;
  }

  private async run(): Promise<Exclude<PassResult, 'more'>> {
    const { signal } = this.stopping;
    if (!this.isStarted || signal.aborted) return 'done';
    clearTimeout(this.timer);
    let result: PassResult | void = 'more';
    try {
      while (result === 'more' && !signal.aborted) result = await this.pass(signal);
      await this.observe(undefined);
      return result === 'blocked' ? 'blocked' : 'done';
    } catch (error) {
      result = 'blocked';
      if (!signal.aborted) await this.observe({ error });
      throw error;
    } finally {
      const waitMs = Math.min(this.times.everyMs ?? Infinity, result === 'blocked' ? RETRY_MS : Infinity);
      if (!signal.aborted && waitMs < Infinity) this.timer = setTimeout(() => this.wake(), waitMs).unref();
    }
  }
}
