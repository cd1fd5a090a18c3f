import { performance } from 'node:perf_hooks';
import { clearTimeout, setTimeout } from 'node:timers';
import { HandlerTimeoutError } from '../errors.js';
import type { Call } from './call.js';
import type { ConsumerContext } from './consumer-context.js';
import type { Listener } from './listener.js';

/** The calls that a listener is running on one shard, each of which is aborted at its timeout. */
export class RunningCalls {
  /** In order of their start, and so of their timeouts. */
  private readonly calls = new Set<Call>();
  private overdueCalls = 0;
  private lastTimesOutAt = 0;
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly listener: Listener,
    private readonly context: ConsumerContext,
  ) {}

  get size(): number {
    return this.calls.size;
  }

  /** Whether every slot is taken by a call that is past its timeout. */
  get areStuck(): boolean {
    return this.overdueCalls >= this.listener.settings.concurrency;
  }

  /** How far the oldest call is past its timeout, or 0. */
  get longestOverdueMs(): number {
    const [oldest] = this.calls;
    return oldest?.isOverdue ? performance.now() - oldest.startedAt - this.listener.settings.timeout : 0;
  }

  /** When the newest call times out, or 0 without one. */
  get latestTimeout(): number {
    return this.calls.size > 0 ? this.lastTimesOutAt : 0;
  }

  [Symbol.iterator](): Iterator<Call> {
    return this.calls.values();
  }

  add(call: Call): void {
    const { timeout } = this.listener.settings;
    this.calls.add(call);
    this.lastTimesOutAt = call.startedAt + timeout;
    this.context.leaseKeeper?.noteCall(this.lastTimesOutAt);
    this.timer ??= setTimeout(() => this.abortOverdue(), timeout).unref();
  }

  delete(call: Call): void {
    this.calls.delete(call);
    if (call.isOverdue) this.overdueCalls--;
  }

  close(): void {
    clearTimeout(this.timer);
  }

  /** One timer, set for the oldest call, serves all. A call cannot be killed, so it keeps its slot and its messages. */
  private abortOverdue(): void {
    const { name: queue, settings } = this.listener;
    this.timer = undefined;
    for (const call of this.calls) {
      if (call.isOverdue) continue;
      const left = call.startedAt + settings.timeout - performance.now();
      if (left > 0) {
        this.timer = setTimeout(() => this.abortOverdue(), Math.ceil(left)).unref();
        return;
      }
      call.isOverdue = true;
      this.overdueCalls++;
      call.abort(new HandlerTimeoutError(`The listener did not finish within ${settings.timeout} ms`));
      const ids = call.deliveries.map(({ id }) => id);
      this.context.events.emit('timeout', { queue, ids, timeoutMs: settings.timeout });
    }
  }
}
