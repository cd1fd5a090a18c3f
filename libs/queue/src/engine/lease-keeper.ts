import { performance } from 'node:perf_hooks';
import { clearInterval, setInterval } from 'node:timers';
import { asError } from '../errors.js';
import type { Endpoint } from '../redis/address.js';
import type { Shard } from '../redis/keys.js';
import { LeaseThread } from '../redis/lease-thread.js';
import type { Holder } from '../redis/leases.js';
import type { RedisLink } from '../redis/link.js';

const LONGEST_TICK_MS = 500;

/**
 * Keeps a process's leases while a call blocks its event loop within the call's timeout. Redis cannot tell such a
 * process from a frozen one, but a second thread can: it goes on running in the first, and stops with the second.
 */
export class LeaseKeeper {
  private thread?: LeaseThread;
  private ticker?: NodeJS.Timeout;
  private readonly endpoints = new Map<Shard, Endpoint | undefined>();

  /** `latestTimeout` says when the last of the running calls times out, by `performance.now()`, or 0 without any. */
  constructor(
    private readonly link: RedisLink,
    private readonly holder: Holder,
    private readonly latestTimeout: () => number,
    private readonly warn: (text: string) => void,
  ) {
    // A thread takes tens of milliseconds of CPU to start, which must not fall on the first messages.
    this.start();
  }

  /** Comes before the calls of each claim. */
  noteClaim(shard: Shard): void {
    const endpoint = this.link.locator.ownerOf(shard.list);
    if (!endpoint || endpoint === this.endpoints.get(shard)) return;
    this.endpoints.set(shard, endpoint);
    this.thread?.locate(shard, endpoint);
  }

  noteCall(timesOutAt: number): void {
    const times = this.thread?.times;
    if (times && timesOutAt > times[1]) times[1] = timesOutAt;
  }

  close(): void {
    clearInterval(this.ticker);
    this.thread?.close();
  }

  private start(): void {
    const tickMs = Math.min(LONGEST_TICK_MS, this.holder.lease / 6);
    const report = (error: unknown): void =>
      this.warn(`Leases cannot be renewed while the event loop is blocked: ${asError(error).message}`);
    try {
      const { times } = (this.thread = new LeaseThread(this.link.address, this.holder, tickMs, report));
      const tick = (): void => times.set([performance.now(), this.latestTimeout()]);
      tick();
      this.ticker = setInterval(tick, tickMs).unref();
    } catch (error) {
      // Node's permission model can forbid threads.
      report(error);
    }
  }
}
