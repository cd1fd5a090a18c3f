import { setTimeout as sleep } from 'node:timers/promises';
import type { Caller } from './caller.js';
import type { Content } from './feed.js';
import { retryAfterMs } from './retry-schedule.js';
import type { SlowDown } from '../endpoints/throttle.js';
import { isSuccess, type Outcome, type Target } from './webhook-http-client.js';

export const GONE = 410;
const TOO_MANY_REQUESTS = 429;
const UNAVAILABLE = 503;
const FAILING_CALL_MS = 1000;
/** Timers fire late, so a paced endpoint may catch up by this much. */
const PACING_SLACK_MS = 20;
/** No further call starts once an endpoint's bodies in flight have this size, so that one that hangs leaves memory to others. */
const MAX_BYTES_IN_FLIGHT = 6 * 2 ** 20;
const BUCKET_MS = 50;
const BURST_MS = 2000;

/** A delivery that a worker has in memory. */
export interface Outgoing {
  event_id: string;
  event_type: string;
  failures: number;
  /** Undefined once it is no longer needed. */
  content?: Content;
  /** `none` while it exists only in its feed, `new` in the save that inserts it, and `saved` if an outcome must update its row. */
  row: 'none' | 'new' | 'saved';
  started?: boolean;
  outcome?: Outcome;
}

/** Makes one endpoint's calls, within its concurrency and its rate limit. */
export class CallQueue {
  waiting: Outgoing[] = [];
  inFlight = 0;
  isGone = false;
  /** No call starts until the worker has taken this request and saved it. */
  slowDown?: SlowDown & { calledAt: number; answeredAt: number };
  private target?: Target;
  private bytesInFlight = 0;
  private rate = Infinity;
  private nextCallAt = 0;
  private pacingTimer?: NodeJS.Timeout;
  private failuresInARow = 0;
  /** Recent calls that were not answered with 429, counted by when they started. */
  private readonly accepted = new Map<number, number>();

  constructor(
    private readonly caller: Caller,
    private readonly concurrency: number,
    private readonly onFinished: (delivery: Outgoing, error?: Error) => void,
  ) {}

  get canSend(): boolean {
    return this.target !== undefined && !this.isGone && !this.slowDown;
  }

  /** Without a target, no further call starts. */
  configure(target: Target | undefined, rate = Infinity): void {
    this.target = target;
    this.rate = rate;
    if (rate === Infinity) this.nextCallAt = 0;
  }

  add(deliveries: Outgoing[]): void {
    this.waiting.push(...deliveries);
    this.startCalls();
  }

  /** Removes and gives the waiting deliveries that match. */
  withdraw(matches: (delivery: Outgoing) => boolean): Outgoing[] {
    const withdrawn = this.waiting.filter(matches);
    if (withdrawn.length > 0) this.waiting = this.waiting.filter((delivery) => !matches(delivery));
    return withdrawn;
  }

  /** Waits a little for the calls in flight, since their answers are part of the estimate. */
  takeSlowDown(): SlowDown | undefined {
    const { slowDown } = this;
    if (!slowDown || (this.inFlight > 0 && performance.now() - slowDown.answeredAt < BURST_MS))
      return undefined;
    this.slowDown = undefined;
    if (slowDown.acceptedPerSecond === undefined) return slowDown;
    const recent = [...this.accepted].filter(([bucket]) => bucket * BUCKET_MS > slowDown.calledAt - 1000);
    return { ...slowDown, acceptedPerSecond: recent.reduce((sum, [, count]) => sum + count, 0) };
  }

  private startCalls(): void {
    while (
      this.canSend &&
      this.waiting.length > 0 &&
      this.inFlight < this.concurrency &&
      this.bytesInFlight < MAX_BYTES_IN_FLIGHT &&
      this.takeRateSlot()
    ) {
      void this.call(this.target!, this.waiting.shift()!);
    }
  }

  private takeRateSlot(): boolean {
    if (this.rate === Infinity) return true;
    const now = performance.now();
    if (now >= this.nextCallAt) {
      this.nextCallAt = Math.max(this.nextCallAt, now - PACING_SLACK_MS) + 1000 / this.rate;
      return true;
    }
    clearTimeout(this.pacingTimer);
    this.pacingTimer = setTimeout(() => this.startCalls(), this.nextCallAt - now).unref();
    return false;
  }

  private async call(target: Target, delivery: Outgoing): Promise<void> {
    const content = delivery.content!;
    this.inFlight++;
    this.bytesInFlight += content.bytes;
    delivery.started = true;
    delivery.content = undefined;
    let error: Error | undefined;
    try {
      delivery.outcome = await this.attempt(target, delivery.event_id, content);
    } catch (cause) {
      error = cause as Error;
      this.target = undefined;
    }
    this.inFlight--;
    this.bytesInFlight -= content.bytes;
    this.startCalls();
    this.onFinished(delivery, error);
  }

  private async attempt(target: Target, id: string, content: Content): Promise<Outcome> {
    const startedAt = performance.now();
    this.countAccepted(startedAt, 1);
    const outcome = await this.caller.call(target, id, content);
    this.failuresInARow = isSuccess(outcome.statusCode) ? 0 : this.failuresInARow + 1;
    if (this.failuresInARow > 0) this.noteRefusal(outcome, startedAt);
    // An endpoint that fails at once would otherwise be called flat out, with CPU time that the others need.
    if (this.failuresInARow > this.concurrency && this.canSend) {
      await sleep(Math.max(0, FAILING_CALL_MS - outcome.durationMs));
    }
    return outcome;
  }

  private noteRefusal({ statusCode, retryAfter }: Outcome, startedAt: number): void {
    if (statusCode === GONE) this.isGone = true;
    if (statusCode !== TOO_MANY_REQUESTS && !(statusCode === UNAVAILABLE && retryAfter)) return;
    this.slowDown ??= { waitMs: 0, calledAt: startedAt, answeredAt: performance.now() };
    this.slowDown.waitMs = Math.max(this.slowDown.waitMs, retryAfterMs(retryAfter));
    if (statusCode !== TOO_MANY_REQUESTS) return;
    this.slowDown.acceptedPerSecond = 0;
    this.countAccepted(startedAt, -1);
  }

  private countAccepted(time: number, change: number): void {
    const bucket = Math.floor(time / BUCKET_MS);
    const count = this.accepted.get(bucket);
    if (count === undefined && change < 0) return;
    this.accepted.set(bucket, (count ?? 0) + change);
    if (this.accepted.size > 100) this.accepted.delete(this.accepted.keys().next().value!);
  }
}
