import { performance } from 'node:perf_hooks';
import { asError, RetryAfterError } from '../errors.js';
import { Code } from '../redis/codes.js';
import { backoffDelay } from './backoff.js';
import { Call } from './call.js';
import type { Claim, ClaimTracker, Outcome } from './claim-tracker.js';
import type { ConsumerContext } from './consumer-context.js';
import type { Delivery } from './delivery.js';
import { usesNoAttempt } from './failure.js';
import type { Listener } from './listener.js';
import { errorOfCall, isInterruption, Outcomes } from './outcomes.js';
import { ReadAhead } from './read-ahead.js';
import { RunningCalls } from './running-calls.js';

const OUTAGE_PAUSE = { first: 100, max: 1000 };
const MOST_IN_ONE_CLAIM = 1000;
/** A script copies what it claims several times, and serves nobody else meanwhile. */
const BYTES_IN_ONE_CLAIM = 4 * 2 ** 20;

/** Calls a listener on claimed messages, within its concurrency, and records each message's outcome. */
export class Runner {
  /** While a dependency is down, nothing is claimed before this time. */
  pausedUntil = 0;
  readonly running: RunningCalls;
  private outagePauses = 0;
  /** The calls that wait for a slot. */
  private waiting: Delivery[][] = [];
  /** A claim whose messages have not been read yet. */
  private unopened?: Claim;
  private bytes = 0;
  private readonly readAhead?: ReadAhead;
  private readonly outcomes: Outcomes;

  constructor(
    private readonly listener: Listener,
    private readonly tracker: ClaimTracker,
    private readonly context: ConsumerContext,
    private readonly onCallEnd: () => void,
  ) {
    const { batch, rateLimit, globalConcurrency, group, concurrency } = listener.settings;
    // A message that is claimed ahead would count against these limits before it runs.
    if (!batch && !rateLimit && !globalConcurrency && !group?.rateLimit)
      this.readAhead = new ReadAhead(concurrency);
    this.running = new RunningCalls(listener, context);
    this.outcomes = new Outcomes(listener, tracker, context);
  }

  get isIdle(): boolean {
    return this.running.size === 0 && !this.unopened;
  }

  /** How many more bytes to claim now. */
  get byteRoom(): number {
    const { maxBytes, batch } = this.listener.settings;
    return Math.min(
      maxBytes - this.bytes - (this.unopened?.messages.bytes ?? 0),
      batch ? Infinity : BYTES_IN_ONE_CLAIM,
    );
  }

  /** How many more messages to claim now. */
  get room(): number {
    const { concurrency, batch = 1 } = this.listener.settings;
    const ahead = this.readAhead?.count ?? 0;
    const free = (concurrency - this.running.size) * batch;
    const waiting = this.waiting.length + (this.unopened?.open ?? 0);
    if (this.byteRoom <= 0 || waiting - free > ahead / 2) return 0;
    // What is read ahead comes in two halves, so that Redis prepares one while the listener works on the other.
    const wanted = Math.min(free + ahead - waiting, concurrency * batch + Math.ceil(ahead / 2));
    return Math.min(wanted, Math.max(batch, MOST_IN_ONE_CLAIM));
  }

  /** With `mayWait`, a quick listener's calls start at `open`, so that the next claim can be on its way first. */
  accept(claim: Claim, mayWait = false): void {
    this.readAhead?.noteClaim();
    this.unopened = claim;
    if (!mayWait || !this.readAhead?.count) this.open();
  }

  open(): void {
    const claim = this.unopened;
    if (!claim) return;
    const { batch = 1 } = this.listener.settings;
    this.unopened = undefined;
    let unfilled: Delivery[] | undefined;
    for (let place = 0; place < claim.envelopes.length; place++) {
      const delivery = this.outcomes.open(claim, place);
      if (!delivery) continue;
      this.bytes += delivery.envelope.payloadBytes;
      // What has failed before runs alone, so that a message which hangs costs its batch one attempt at most.
      const runsAlone = delivery.attempt > 1;
      if (unfilled && !runsAlone) unfilled.push(delivery);
      else this.waiting.push((unfilled = [delivery]));
      if (unfilled.length === batch || runsAlone) unfilled = undefined;
    }
    this.startWaiting();
  }

  /** Returns what was read ahead for a listener that has turned slow. */
  returnStale(): void {
    if (this.waiting.length === 0 || !this.readAhead?.isStale) return;
    this.readAhead.noteCall(Infinity);
    this.returnWaiting();
  }

  /** Returns the chosen messages that wait for a slot, and aborts each call that has only such messages. */
  abort(reason: string, isChosen: (delivery: Delivery) => boolean = () => true): void {
    this.returnWaiting(isChosen);
    for (const call of this.running) if (call.deliveries.every(isChosen)) call.abort(new Error(reason));
  }

  returnWaiting(isChosen: (delivery: Delivery) => boolean = () => true): void {
    this.open();
    for (const delivery of this.waiting.flat())
      if (isChosen(delivery)) this.record(delivery, Code.outcome.returned);
    this.waiting = this.waiting
      .map((deliveries) => deliveries.filter((delivery) => !isChosen(delivery)))
      .filter(({ length }) => length > 0);
  }

  private startWaiting(): void {
    while (this.waiting.length > 0 && this.running.size < this.listener.settings.concurrency) {
      const call = new Call(this.waiting.shift() as Delivery[]);
      this.running.add(call);
      this.listener.handle(call).then(
        (result) => this.end(call, result),
        (thrown) => this.end(call, undefined, asError(thrown)),
      );
    }
  }

  private end(call: Call, result: unknown, thrown?: Error): void {
    this.running.delete(call);
    const { deliveries } = call;
    // A snooze holds only if the listener returns. Otherwise a message could fail for ever without using an attempt.
    if (thrown)
      for (const each of deliveries) if (!(each.decision instanceof Error)) each.decision = undefined;
    const error = errorOfCall(call, thrown);
    const isSplit = error !== undefined && !call.isAborted && !usesNoAttempt(error) && this.split(deliveries);

    let [concluded, failed, isHeldUp] = [0, 0, false];
    for (let index = 0; index < deliveries.length; index++) {
      const delivery = deliveries[index];
      if (isSplit && delivery.decision === undefined) continue;
      const ownResult = this.listener.settings.batch
        ? Array.isArray(result)
          ? result[index]
          : undefined
        : result;
      const decision = delivery.decision ?? error ?? this.outcomes.keepResult(delivery, ownResult);
      concluded++;
      if (decision === undefined) this.record(delivery, this.outcomes.ofDone(delivery));
      else if (!(decision instanceof Error)) this.record(delivery, decision);
      else if (decision instanceof RetryAfterError && decision.scope === 'group')
        this.restGroup(delivery, decision);
      else if (usesNoAttempt(decision) || isInterruption(call, decision)) {
        this.record(delivery, Code.outcome.returned);
        if (usesNoAttempt(decision)) this.holdUp(decision);
        isHeldUp = true;
      } else {
        this.record(delivery, this.outcomes.ofFailed(delivery, decision));
        failed++;
      }
    }
    if (!isHeldUp) this.outagePauses = 0;

    const durationMs = performance.now() - call.startedAt;
    const { events } = this.context;
    this.readAhead?.noteCall(durationMs);
    if (concluded > 0 && events.listenerCount('handled') > 0) {
      events.emit('handled', { queue: this.listener.name, messages: concluded, failed, durationMs });
    }
    this.startWaiting();
    this.onCallEnd();
  }

  /** A batch that threw runs again in halves, until the message at fault is alone. Returns whether it was split. */
  private split(deliveries: Delivery[]): boolean {
    const copies = deliveries
      .filter(({ decision }) => decision === undefined)
      .map((delivery) => delivery.copy());
    if (copies.length < 2) return false;
    this.waiting.unshift(copies.slice(0, copies.length >> 1), copies.slice(copies.length >> 1));
    return true;
  }

  /** A message without a group rests alone. */
  private restGroup(delivery: Delivery, { ms }: RetryAfterError): void {
    const { group } = delivery;
    this.record(delivery, group === undefined ? { snooze: Math.ceil(ms) } : { restGroup: Math.ceil(ms) });
    if (group !== undefined) this.returnWaiting((each) => each.group === group);
  }

  private holdUp(error: Error): void {
    if (error instanceof RetryAfterError) return this.context.restQueue(this.listener, Math.ceil(error.ms));
    this.returnWaiting();
    if (performance.now() < this.pausedUntil) return;
    if (this.outagePauses === 0) this.context.events.emit('outage', { queue: this.listener.name, error });
    this.pausedUntil = performance.now() + backoffDelay(++this.outagePauses, OUTAGE_PAUSE);
  }

  private record(delivery: Delivery, outcome: Outcome): void {
    this.bytes -= delivery.envelope.payloadBytes;
    this.tracker.record(delivery.claim, delivery.place, outcome);
  }
}
