import { setTimeout as sleep } from 'node:timers/promises';

const RESTART_PAUSE_MS = 1000;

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

  /** Takes over a part that is running. One that ends is started again; if that fails, all stop. */
  keep(name: string, part: Part): void {
    this.onStop(() => part.stop());
    this.restartWhenEnded(name, part).catch((error: unknown) => this.requestStop(error));
  }

  onStop(stop: () => Promise<void>): void {
    this.stops.push(stop);
  }

  get stopRequested(): boolean {
    return this.stopping.signal.aborted;
  }

  requestStop(failure?: unknown): void {
    if (!this.stopRequested) this.failure = failure;
    this.stopping.abort();
  }

  /** Waits for a request to stop, stops all parts, and then throws the failure that caused it, if one did. */
  async finish(): Promise<void> {
    if (!this.stopRequested)
      await new Promise((resolve) => this.stopping.signal.addEventListener('abort', resolve));
    for (const stop of this.stops.toReversed()) await stop();
    if (this.failure) throw this.failure;
  }

  private async restartWhenEnded(name: string, part: Part): Promise<void> {
    for (;;) {
      await part.ended();
      await sleep(RESTART_PAUSE_MS, undefined, { signal: this.stopping.signal });
      console.error(`${name} ended. Starting it again.`);
      await part.start();
    }
  }
}
