import { performance } from 'node:perf_hooks';
import { asError, QueueUnavailableError } from '../errors.js';
import type { ClaimReply } from '../redis/claim.js';
import { Claimer, type HandOff } from '../redis/claimer.js';
import { ownedByAnother } from '../redis/controls.js';
import type { Shard } from '../redis/keys.js';
import { abortLostAndCanceled } from './aborts.js';
import { Claim, ClaimTracker } from './claim-tracker.js';
import type { ConsumerContext } from './consumer-context.js';
import { droppedLettersWarning } from './failure.js';
import { FollowUps } from './follow-ups.js';
import type { Occupant } from './isolation.js';
import type { Listener } from './listener.js';
import { Offer } from './offer.js';
import { lingerAfter, rulesOf } from './queue-rules.js';
import { Runner } from './runner.js';
import { Sleeper } from './sleeper.js';
import { Suspects } from './suspects.js';

/** This is well within the grace that others give a holder which seems absent. */
const RENEW_EVERY_MS = 500;
const PAUSE_AFTER_FAILURE_MS = 100;
const RECHECK_SUSPECT_MS = 50;

/** The loop of one listener on one shard. Each round is one call to Redis, and only one is under way at a time. */
export class Consumer implements Occupant {
  /** Why the last round failed, if it did. */
  failure?: Error;
  /** Resolves once the consumer has stopped and holds nothing. */
  ended: Promise<void> = Promise.resolve();
  readonly runner: Runner;
  private readonly sleeper = new Sleeper();
  private readonly tracker: ClaimTracker;
  private readonly followUps: FollowUps;
  private readonly claimer: Claimer;
  private readonly suspects: Suspects;
  private readonly offer = new Offer({
    take: (handOff) => this.takeHandOff(handOff),
    giveBack: (claim) => {
      this.tracker.addStray(claim);
      this.wake();
    },
  });
  private state: 'consuming' | 'draining' | 'stopped' = 'consuming';
  private isClaiming = false;
  private lastClaim = 0;
  private mayHaveWork = true;
  private isSummoned = false;
  private restFor?: number;
  private wakeAt = Infinity;
  private lastRoundAt = 0;
  private notBefore = 0;

  constructor(
    readonly listener: Listener,
    readonly shard: Shard,
    private readonly context: ConsumerContext,
  ) {
    const { link, holder, maxMessageBytes } = context;
    this.followUps = new FollowUps(listener, shard, context);
    this.tracker = new ClaimTracker(
      () => this.nudge(),
      // After a failed round, Redis may lack a claim only because that round did settle it.
      (...late) => this.failure || this.state === 'stopped' || this.followUps.reportLate(...late),
    );
    this.claimer = new Claimer(link, shard, holder, rulesOf(listener, context), maxMessageBytes);
    this.runner = new Runner(listener, this.tracker, context, () => this.nudge());
    this.suspects = new Suspects(this, context.isolation, listener.settings.maxCrashes);
  }

  get isIdle(): boolean {
    return this.runner.isIdle && !this.isClaiming;
  }

  get holdsClaims(): boolean {
    return this.tracker.size > 0;
  }

  /** Resolves after a first round that takes nothing, by which time Redis knows the queue's settings. */
  async start(): Promise<void> {
    const first = this.round(false);
    this.ended = first.then(() => this.run());
    await first;
  }

  /** There may be messages to claim. */
  wake(): void {
    this.mayHaveWork = true;
    this.sleeper.wake();
  }

  nudge(): void {
    this.sleeper.wakeSoon();
  }

  /** Takes what comes on the presence channel: a hand-off, or '' when a running message has been canceled. */
  receive(text: string): void {
    if (text !== '') return this.offer.receive(this.claimer.readHandOff(text));
    this.isSummoned = true;
    this.sleeper.wake();
  }

  /** Has the next round tell Redis that the queue is to rest. */
  rest(milliseconds: number): void {
    this.restFor = Math.max(this.restFor ?? 0, milliseconds);
    this.runner.returnWaiting();
    this.nudge();
  }

  /** Claims no more, and ends once the running calls have. */
  drain(): void {
    this.state = 'draining';
    this.claimer.isLeaving = true;
    this.isSummoned ||= this.holdsClaims;
    this.offer.withdraw();
    this.runner.returnWaiting();
    this.nudge();
  }

  /** Goes on renewing the lease of the calls that still run, without keeping the process alive. */
  unref(): void {
    this.sleeper.unref();
  }

  /** Ends at once. Others recover what it holds. */
  stop(): void {
    this.state = 'stopped';
    this.nudge();
  }

  private get isWilling(): boolean {
    return (
      this.state === 'consuming' && this.restFor === undefined && performance.now() >= this.runner.pausedUntil
    );
  }

  private async run(): Promise<void> {
    while (this.state === 'consuming' || (this.state === 'draining' && this.holdsClaims)) {
      const pause = this.nextRoundAt() - performance.now();
      const step = pause > 0 ? this.sleeper.sleep(pause) : this.round(true);
      this.runner.open();
      await step;
    }
    if (this.tracker.hasNews && !this.failure) await this.round(false);
    this.runner.abort('The server is shutting down');
    this.runner.running.close();
    this.tracker.close();
  }

  private nextRoundAt(): number {
    if (this.tracker.hasNews || this.failure || this.isSummoned || this.restFor !== undefined)
      return this.notBefore;
    const claimAt = Math.max(this.nextClaimAt(), this.runner.pausedUntil);
    const renewIn = this.holdsClaims ? Math.min(RENEW_EVERY_MS, this.context.holder.lease / 3) : Infinity;
    return Math.max(this.notBefore, Math.min(claimAt, this.lastRoundAt + renewIn, this.offer.renewAt));
  }

  private nextClaimAt(): number {
    if (this.state !== 'consuming' || this.runner.room === 0) return Infinity;
    if (this.suspects.mayTake()) return 0;
    if (!this.context.isolation.isClearing) return this.mayHaveWork ? 0 : this.wakeAt;
    // The suspect must run alone, and while this process's other calls end, another process may take it.
    return this.suspects.crashes > 0 ? this.lastRoundAt + RECHECK_SUSPECT_MS : Infinity;
  }

  private async round(mayClaim: boolean): Promise<void> {
    const { isolation } = this.context;
    this.runner.returnStale();
    this.offer.withdraw();
    const isWilling = mayClaim && this.isWilling;
    const takesSuspect = isWilling && this.runner.room > 0 && this.suspects.mayTake();
    const count = takesSuspect ? 1 : isWilling && !isolation.isClearing ? this.runner.room : 0;
    const report = this.tracker.report();
    const { settlements, holding, running } = report;
    const [claim, restFor] = [++this.lastClaim, this.restFor];
    const offers = count > 0 && holding === 0 && !takesSuspect && this.claimer.mayOffer;
    if (offers) this.offer.make(claim);
    // A round that claims nothing learns nothing about the queue, so the next free slot has to lead to a claim.
    [this.isClaiming, this.mayHaveWork, this.isSummoned] = [count > 0, count === 0, false];
    try {
      const [bytes, suspectUpTo] = [this.runner.byteRoom, takesSuspect ? this.suspects.crashes : undefined];
      const request = { settlements, holding, running, claim, count, bytes, suspectUpTo, offers, restFor };
      const reply = await this.claimer.settleAndClaim(request);
      report.confirm(reply.rare.unknown);
      this.followUps.announceReport(report);
      if (this.restFor === restFor) this.restFor = undefined;
      if (takesSuspect && reply.messages.count > 0) this.suspects.claim = claim;
      this.takeReply(claim, reply);
    } catch (thrown) {
      report.fail();
      this.noteFailure(asError(thrown));
      // A draining consumer does not wait for Redis, since other processes recover what it could not settle.
      if (this.state === 'draining' && (this.runner.isIdle || this.sleeper.isUnrefed)) this.state = 'stopped';
    }
    this.isClaiming = false;
    this.suspects.leaveIfDone(this.tracker);
  }

  private takeReply(id: number, reply: ClaimReply): void {
    const { messages, more, wakeAt, suspectCrashes, now, rare } = reply;
    const claim = new Claim(id, messages, now, reply.absence, rare.charged ?? !!this.listener.settings.group);
    if (messages.count > 0) this.hold(claim);
    this.lastRoundAt = performance.now();
    this.mayHaveWork ||= more;
    this.suspects.crashes = suspectCrashes;
    this.wakeAt = wakeAt;
    this.notBefore = more || suspectCrashes > 0 ? 0 : lingerAfter(this.listener, messages.count);
    if (rare.owner) this.noteFailure(ownedByAnother(this.listener.name, rare.owner));
    else this.failure = undefined;
    abortLostAndCanceled(rare, this.tracker, this.runner);
    if (rare.droppedLetters) this.context.warn(droppedLettersWarning(this.listener.name));
    const mayStart = this.state === 'consuming' && this.restFor === undefined;
    if (messages.count > 0 && mayStart) this.runner.accept(claim, more);
    else this.tracker.returnAll(claim);
    this.offer.noteReply(reply);
  }

  private takeHandOff(handOff: HandOff): boolean {
    if (!this.isWilling || this.context.isolation.isClearing) return false;
    handOff.confirm();
    const claim = new Claim(handOff.claim, handOff.messages, handOff.now);
    this.hold(claim);
    this.lastRoundAt = performance.now();
    this.runner.accept(claim);
    this.nudge();
    return true;
  }

  private hold(claim: Claim): void {
    this.tracker.add(claim);
    this.context.leaseKeeper?.noteClaim(this.shard);
    this.followUps.announceClaim(claim);
  }

  private noteFailure(error: Error): void {
    if (!(error instanceof QueueUnavailableError) && error.message !== this.failure?.message) {
      this.context.events.emit(
        'trouble',
        new Error(`The queue "${this.shard.list}" cannot be read: ${error.message}`),
      );
    }
    this.failure = error;
    this.mayHaveWork = true;
    this.suspects.crashes = 0;
    this.notBefore = performance.now() + PAUSE_AFTER_FAILURE_MS;
  }
}
