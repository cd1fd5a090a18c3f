import type { EventEmitter } from 'node:events';
import { asError, QueueUnavailableError } from '../errors.js';
import { Claimer, type ClaimReply } from '../redis/claim.js';
import type { Shard } from '../redis/keys.js';
import type { Holder } from '../redis/leases.js';
import type { RedisLink } from '../redis/link.js';
import { Outcome } from '../redis/settle.js';
import { Finding } from '../redis/survey.js';
import type { Isolation, Occupant } from './isolation.js';
import { Claim, Ledger } from './ledger.js';
import type { Listener, WorkerEvents } from './listener.js';
import { Runner } from './runner.js';

/** Well within the grace that others give a holder which seems absent. */
const RENEW_EVERY_MS = 500;
const PAUSE_AFTER_FAILURE_MS = 100;
const RECHECK_SUSPECT_MS = 50;
/** Delays run to months, far past what a timer can hold. */
const LONGEST_SLEEP_MS = 60_000;

export interface Surroundings {
  link: RedisLink;
  holder: Holder;
  isolation: Isolation;
  events: EventEmitter<WorkerEvents>;
  maxMessageBytes: number;
}

/** The loop of one listener on one shard. Each turn is one call to Redis, and only one is under way at a time. */
export class Consumer implements Occupant {
  /** The error of the last turn, if it failed. */
  failure?: Error;
  private readonly ledger = new Ledger();
  private readonly runner: Runner;
  private readonly claimer: Claimer;
  private loop?: Promise<void>;
  private interrupt?: () => void;
  private nudged = false;
  private state: 'consuming' | 'draining' | 'stopped' = 'consuming';
  private claiming = false;
  private lastClaim = 0;
  private mayHaveWork = true;
  private suspectCrashes = 0;
  private suspectClaim?: number;
  private wakeAt = Infinity;
  private lastTurnAt = 0;
  private notBefore = 0;

  constructor(
    readonly listener: Listener,
    readonly shard: Shard,
    private readonly surroundings: Surroundings,
  ) {
    const { link, holder, maxMessageBytes, events } = surroundings;
    const { producersUse, dedupeWindow, dedupeLimit, rateLimit } = listener.settings;
    this.claimer = new Claimer(link, shard, holder, {
      newestLeft: producersUse === 'LPUSH',
      window: dedupeWindow,
      limit: dedupeLimit,
      rate: rateLimit,
    });
    this.runner = new Runner(listener, this.ledger, maxMessageBytes, events, () => this.nudge());
  }

  get isIdle(): boolean {
    return this.runner.isIdle && !this.claiming;
  }

  /** Resolves after a first turn that takes nothing, by which time Redis knows the queue's settings. */
  async start(): Promise<void> {
    const first = this.turn(false);
    this.loop = first.then(() => this.run());
    await first;
  }

  wake(): void {
    this.mayHaveWork = true;
    this.interrupt?.();
  }

  /** Looks again at the end of this turn of the event loop, when all calls that end together have ended. */
  nudge(): void {
    if (this.nudged) return;
    this.nudged = true;
    setImmediate(() => {
      this.nudged = false;
      this.interrupt?.();
    });
  }

  notice(finding: number): void {
    // A lease of ours while we hold nothing means a claim whose reply never came.
    if (finding & Finding.work || (finding & Finding.ownLease && this.ledger.size === 0)) this.wake();
  }

  /** Claims no more and lets the running calls finish. After `timeout` they are aborted and their messages returned. */
  async drain(timeout: number): Promise<void> {
    this.state = 'draining';
    this.runner.giveBackWaiting();
    this.nudge();
    const giveUp = setTimeout(() => {
      this.state = 'stopped';
      this.runner.abandon();
      this.nudge();
    }, timeout);
    await this.loop;
    clearTimeout(giveUp);
    this.runner.abandon();
  }

  private async run(): Promise<void> {
    while (this.state === 'consuming' || (this.state === 'draining' && this.ledger.size > 0)) {
      const pause = this.nextTurnAt() - performance.now();
      await (pause > 0 ? this.sleep(pause) : this.turn(true));
    }
    if (this.ledger.hasNews && !this.failure) await this.turn(false);
  }

  private nextTurnAt(): number {
    if (this.ledger.hasNews || this.failure) return this.notBefore;
    const claimAt = Math.max(this.nextClaimAt(), this.runner.restUntil);
    const renewIn =
      this.ledger.size > 0 ? Math.min(RENEW_EVERY_MS, this.surroundings.holder.lease / 3) : Infinity;
    return Math.max(this.notBefore, Math.min(claimAt, this.lastTurnAt + renewIn));
  }

  private nextClaimAt(): number {
    if (this.state !== 'consuming' || this.runner.room === 0) return Infinity;
    if (this.mayTakeSuspect()) return 0;
    // While it waits for the process to clear, another replica may take the suspect.
    if (this.surroundings.isolation.isClearing)
      return this.suspectCrashes > 0 ? this.lastTurnAt + RECHECK_SUSPECT_MS : Infinity;
    return this.mayHaveWork ? 0 : this.wakeAt;
  }

  private sleep(milliseconds: number): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(() => this.interrupt?.(), Math.min(Math.ceil(milliseconds), LONGEST_SLEEP_MS));
      this.interrupt = () => {
        this.interrupt = undefined;
        clearTimeout(timer);
        resolve();
      };
    });
  }

  private mayTakeSuspect(): boolean {
    if (this.suspectCrashes === 0 || this.suspectClaim !== undefined || this.runner.room === 0) return false;
    return this.surroundings.isolation.enter(
      this,
      this.suspectCrashes >= this.listener.settings.maxCrashes - 1,
    );
  }

  private async turn(mayClaim: boolean): Promise<void> {
    const { isolation, events } = this.surroundings;
    this.runner.shed();
    const willing = mayClaim && this.state === 'consuming' && performance.now() >= this.runner.restUntil;
    const takesSuspect = willing && this.mayTakeSuspect();
    const count = takesSuspect ? 1 : willing && !isolation.isClearing ? this.runner.room : 0;
    const report = this.ledger.report();
    const claim = ++this.lastClaim;
    this.claiming = count > 0;
    this.mayHaveWork = false;
    try {
      const reply = await this.claimer.settleAndClaim({
        settlements: report.settlements,
        holding: report.holding,
        claim,
        count,
        bytes: this.runner.byteRoom,
        suspectUpTo: takesSuspect ? this.suspectCrashes : undefined,
      });
      report.confirm();
      this.failure = undefined;
      if (takesSuspect && reply.elements.length > 0) this.suspectClaim = claim;
      this.take(claim, reply);
    } catch (thrown) {
      const error = asError(thrown);
      const isNews = !(error instanceof QueueUnavailableError) && error.message !== this.failure?.message;
      if (isNews)
        events.emit('trouble', new Error(`The queue "${this.shard.list}" cannot be read: ${error.message}`));
      this.failure = error;
      // Nothing is gained by waiting for Redis: others recover what this replica could not settle.
      if (this.state === 'draining' && this.runner.isIdle) this.state = 'stopped';
      this.suspectCrashes = 0;
      this.notBefore = performance.now() + PAUSE_AFTER_FAILURE_MS;
    }
    this.claiming = false;
    if (this.suspectClaim !== undefined && !this.ledger.has(this.suspectClaim)) this.suspectClaim = undefined;
    if (this.suspectClaim === undefined && this.suspectCrashes === 0) isolation.leave(this);
  }

  private take(id: number, { elements, more, wakeIn, suspectCrashes, now, actualClaims }: ClaimReply): void {
    const { batch, linger } = this.listener.settings;
    const arrivedAt = performance.now();
    const claim = new Claim(id, elements.length, now);
    if (claim.size > 0) this.ledger.add(claim);
    if (actualClaims) this.runner.abortLost(this.ledger.reconcile(actualClaims));
    this.mayHaveWork ||= more;
    this.suspectCrashes = suspectCrashes;
    this.wakeAt = wakeIn < 0 ? Infinity : arrivedAt + wakeIn;
    this.lastTurnAt = arrivedAt;
    const isTrickle = claim.size > 0 && claim.size < (batch ?? 0) && !more && suspectCrashes === 0;
    this.notBefore = isTrickle ? arrivedAt + linger : 0;
    if (claim.size === 0) return;
    if (this.state === 'consuming') this.runner.accept(claim, elements);
    else elements.forEach((_, place) => this.ledger.record(claim, place, Outcome.returned));
  }
}
