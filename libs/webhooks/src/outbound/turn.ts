import { setTimeout as sleep } from 'node:timers/promises';
import type { OutboundTurn } from '#topology';
import { type Attempted, type DueDelivery, GONE } from './attempts.js';
import type { Backlog, EndpointState } from './backlog.js';
import { type Courier, isSuccess, type Target } from './courier.js';

const MOST_HELD = 1000;
const BUSY_PAUSE_MS = 25;
const QUIET_PAUSE_MS = 200;
const BRAKE_MS = 1000;

export interface TurnTools {
  backlog: Backlog;
  courier: Courier;
  /** Calls in flight. */
  window: number;
  /** Undefined when nothing can be sent to it. */
  aim(endpoint: EndpointState): Target | undefined;
  mayContinue(): boolean;
}

/**
 * Sends what is due for one endpoint until nothing is. It holds only about as many deliveries as the
 * endpoint has just taken, so a slow one's backlog stays in MySQL.
 */
export class Turn {
  private readonly held = new Set<string>();
  private readonly attempted: Attempted[] = [];
  private ready: DueDelivery[] = [];
  private target?: Target;
  private stock = 0;
  private inFlight = 0;
  private failuresInARow = 0;
  private moreIsDue = false;
  private wake?: () => void;

  constructor(private readonly tools: TurnTools) {}

  /** Gives the endpoint as it was last seen. */
  async run({ endpoint, turn }: OutboundTurn): Promise<EndpointState | undefined> {
    try {
      for (let first = true; ; first = false, turn = undefined) {
        const attempted = this.attempted.splice(0);
        for (const { delivery } of attempted) this.held.delete(delivery.seq);
        const wanted = this.appetite(attempted.length);
        const held = [...this.held];
        const [state, due] = await this.tools.backlog.visit({ endpoint, turn, attempted, held, wanted });

        const goesOn = (first || this.tools.mayContinue()) && !this.isGone();
        this.target = state && goesOn ? this.tools.aim(state) : undefined;
        if (wanted > 0) this.moreIsDue = due.length === wanted;
        for (const delivery of due) this.held.add(delivery.seq);
        this.ready.push(...due);
        this.startCalls();
        if (this.held.size > 0)
          await this.pause(attempted.length + due.length > 0 ? BUSY_PAUSE_MS : QUIET_PAUSE_MS);
        else if (held.length === 0) return state;
      }
    } finally {
      // After an error too, the next turn must not add its calls to this one's.
      this.target = undefined;
      while (this.inFlight > 0) await this.pause(QUIET_PAUSE_MS);
    }
  }

  private appetite(justAttempted: number): number {
    this.stock = Math.max(2 * this.tools.window, Math.min(3 * justAttempted, MOST_HELD));
    return this.isRunningLow() ? this.stock - this.ready.length : 0;
  }

  /** Half of the stock lasts while MySQL fetches more. */
  private isRunningLow(): boolean {
    return this.ready.length <= this.stock / 2;
  }

  private isGone(): boolean {
    return this.attempted.some(({ outcome }) => outcome.statusCode === GONE);
  }

  private startCalls(): void {
    if (!this.target) for (const { seq } of this.ready.splice(0)) this.held.delete(seq);
    while (this.target && this.ready.length > 0 && this.inFlight < this.tools.window) {
      void this.call(this.target, this.ready.shift()!);
    }
  }

  private async call(target: Target, delivery: DueDelivery): Promise<void> {
    this.inFlight++;
    const outcome = await this.tools.courier.send(target, delivery.event_id, delivery.body);
    this.failuresInARow = isSuccess(outcome.statusCode) ? 0 : this.failuresInARow + 1;
    if (outcome.statusCode === GONE) this.target = undefined;
    // An endpoint that refuses at once would otherwise be hammered, with time that the others need.
    else if (this.failuresInARow > this.tools.window) await sleep(Math.max(0, BRAKE_MS - outcome.durationMs));
    this.attempted.push({ delivery, outcome });
    this.inFlight--;
    this.startCalls();
    if (this.needsVisit()) this.wake?.();
  }

  private needsVisit(): boolean {
    return this.inFlight === 0 || (this.moreIsDue && this.isRunningLow() && !!this.target);
  }

  private pause(milliseconds: number): Promise<void> | undefined {
    if (this.attempted.length > 0 && this.needsVisit()) return undefined;
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, milliseconds);
      this.wake = () => {
        this.wake = undefined;
        clearTimeout(timer);
        resolve();
      };
    });
  }
}
