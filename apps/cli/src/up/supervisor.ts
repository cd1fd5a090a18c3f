import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';

const FIRST_PAUSE_MS = 1000;
const LONGEST_PAUSE_MS = 8000;

export interface Part {
  start(): Promise<unknown>;
  ended(): Promise<void>;
  stop(): Promise<void>;
}

/** Keeps the parts of `up` running, and stops them in the opposite order of their start. */
export class Supervisor {
  private readonly stops: (() => Promise<void>)[] = [];
  private readonly stopping = new AbortController();
  private failure?: unknown;

  /** Takes over a part that is running. One that ends is started again, for as long as that takes. */
  keep(name: string, part: Part): void {
    this.onStop(() => part.stop());
    this.restartWhenEnded(name, part).catch((error: unknown) => this.requestStop(error));
  }

  onStop(stop: () => Promise<void>): void {
    this.stops.push(stop);
  }

  /** Aborts when a stop is requested. */
  get signal(): AbortSignal {
    return this.stopping.signal;
  }

  requestStop(failure?: unknown): void {
    if (!this.signal.aborted) this.failure = failure;
    this.stopping.abort();
  }

  async untilStopRequested(): Promise<void> {
    if (!this.signal.aborted) await once(this.signal, 'abort');
  }

  /** Waits for a request to stop, stops all parts, and then throws the first failure, if there was one. */
  async finish(): Promise<void> {
    await this.untilStopRequested();
    // A step that fails, as a write does on a full disk, must not leave the other parts running.
    for (const stop of this.stops.toReversed())
      await stop().catch((error: unknown) => (this.failure ??= error));
    if (this.failure) throw this.failure;
  }

  private async restartWhenEnded(name: string, part: Part): Promise<void> {
    for (;;) {
      await part.ended();
      await sleep(FIRST_PAUSE_MS, undefined, { signal: this.signal });
      console.error(`${name} ended. Starting it again.`);
      await this.startUntilItRuns(name, part);
    }
  }

  /** The cause, such as a full disk, is often one that the user can remove while `up` waits. */
  private async startUntilItRuns(name: string, part: Part): Promise<void> {
    for (let failures = 0; ; failures++) {
      try {
        await part.start();
        if (failures > 0) console.error(`${name} is running again.`);
        return;
      } catch (error) {
        this.signal.throwIfAborted();
        if (failures === 0) console.error(`${(error as Error).message}\nTrying again until it starts.`);
      }
      await sleep(Math.min(FIRST_PAUSE_MS * 2 ** failures, LONGEST_PAUSE_MS), undefined, {
        signal: this.signal,
      });
    }
  }
}
