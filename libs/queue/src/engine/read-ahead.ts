import { performance } from 'node:perf_hooks';

/** Claim ahead no more than the listener can finish in this time, so that other replicas lose nothing by it. */
const HORIZON_MS = 5;
const MOST_AHEAD = 900;
/** What has waited this long for a slot goes back to the queue. */
const PATIENCE_MS = 100;

/** How many messages to claim beyond the free slots. A quick listener would otherwise spend its time on round trips. */
export class ReadAhead {
  /** The duration of the slowest recent call. */
  private slowestMs = HORIZON_MS;
  private claimedAt = 0;

  constructor(private readonly concurrency: number) {}

  get count(): number {
    return Math.max(
      0,
      Math.min(MOST_AHEAD, Math.floor(this.concurrency * (HORIZON_MS / this.slowestMs - 1))),
    );
  }

  get isStale(): boolean {
    return performance.now() - this.claimedAt > PATIENCE_MS;
  }

  noteClaim(): void {
    this.claimedAt = performance.now();
  }

  noteCall(durationMs: number): void {
    this.slowestMs = Math.max(Math.min(durationMs, PATIENCE_MS), this.slowestMs * 0.99, 0.001);
  }
}
