import type { EventEmitter } from 'node:events';
import { asError, HandlerTimeoutError, MessageTooLargeError } from '../errors.js';
import { type Detail, Outcome } from '../redis/settle.js';
import { decode, FORMAT_VERSION } from '../redis/envelope.js';
import { Call } from './call.js';
import { Delivery } from './delivery.js';
import { deadLetter, isOutage, retryOrBury } from './failure.js';
import type { Claim, Ledger } from './ledger.js';
import type { Listener, WorkerEvents } from './listener.js';
import { ReadAhead } from './read-ahead.js';

const NEWER_FORMAT_SNOOZE_MS = 5000;
const OUTAGE_PAUSE_MS = { first: 100, max: 1000 };
const MOST_IN_ONE_CLAIM = 1000;
/** A script copies what it claims several times, and serves nobody else meanwhile. */
const BYTES_IN_ONE_CLAIM = 2 ** 20;

/** Calls a listener on claimed messages, within its concurrency and timeout, and decides each one's outcome. */
export class Runner {
  /** While a dependency is down, nothing is claimed before this time. */
  restUntil = 0;
  private restMs = 0;
  /** In order of their start, and so of their timeouts. */
  private readonly running = new Set<Call>();
  private waiting: Delivery[][] = [];
  private bytes = 0;
  private timer?: NodeJS.Timeout;
  private readonly readAhead?: ReadAhead;

  constructor(
    private readonly listener: Listener,
    private readonly ledger: Ledger,
    private readonly maxMessageBytes: number,
    private readonly events: EventEmitter<WorkerEvents>,
    private readonly onProgress: () => void,
  ) {
    const { batch, rateLimit, concurrency } = listener.settings;
    if (!batch && !rateLimit) this.readAhead = new ReadAhead(concurrency);
  }

  get isIdle(): boolean {
    return this.running.size === 0;
  }

  /** How many more bytes to claim now. */
  get byteRoom(): number {
    const { maxBytes, batch } = this.listener.settings;
    return Math.min(maxBytes - this.bytes, batch ? Infinity : BYTES_IN_ONE_CLAIM);
  }

  /** How many more messages to claim now. */
  get room(): number {
    const { concurrency, batch = 1 } = this.listener.settings;
    if (this.waiting.length > 0 || this.byteRoom <= 0) return 0;
    const wanted = (concurrency - this.running.size) * batch + (this.readAhead?.count ?? 0);
    return Math.min(wanted, Math.max(batch, MOST_IN_ONE_CLAIM));
  }

  accept(claim: Claim, elements: Buffer[]): void {
    const { batch = 1 } = this.listener.settings;
    this.readAhead?.noteClaim();
    let group: Delivery[] = [];
    elements.forEach((element, place) => {
      const delivery = this.open(element, claim, place);
      if (!delivery) return;
      this.bytes += element.length;
      // What has failed before runs alone, so that a message which hangs costs its batch one attempt at most.
      const alone = delivery.attempt > 1;
      if (group.length === 0 || alone) this.waiting.push((group = []));
      group.push(delivery);
      if (group.length === batch || alone) group = [];
    });
    this.startWaiting();
  }

  /** Returns what was read ahead for a listener that has turned slow. */
  shed(): void {
    if (this.waiting.length === 0 || !this.readAhead?.isStale) return;
    this.readAhead.noteCall(Infinity);
    this.giveBackWaiting();
  }

  /** Others have these claims now. The calls keep their slots until they end, but their outcomes count no more. */
  abortLost(lost: Claim[]): void {
    for (const call of this.running) {
      if (lost.includes(call.deliveries[0].claim)) call.abort(new Error('The lease on the message was lost'));
    }
    this.giveBackWaiting((claim) => lost.includes(claim));
  }

  /** Returns every message unfinished, without using an attempt. */
  abandon(): void {
    clearTimeout(this.timer);
    for (const call of this.running) {
      this.running.delete(call);
      call.abort(new Error('The server is shutting down'));
      for (const delivery of call.deliveries) this.record(delivery, Outcome.returned);
    }
    this.giveBackWaiting();
  }

  giveBackWaiting(which: (claim: Claim) => boolean = () => true): void {
    for (const delivery of this.waiting.flat())
      if (which(delivery.claim)) this.record(delivery, Outcome.returned);
    this.waiting = this.waiting.filter(([{ claim }]) => !which(claim));
  }

  private open(element: Buffer, claim: Claim, place: number): Delivery | undefined {
    let id = '';
    try {
      const envelope = decode(element);
      id = envelope.id;
      const size = element.length - envelope.bodyStart;
      if (envelope.kind === 'p' && size > this.maxMessageBytes)
        throw new MessageTooLargeError(size, this.maxMessageBytes);
      if (envelope.version === FORMAT_VERSION) return new Delivery(envelope, element, claim, place);
      // A rolling deploy: a newer replica will understand it.
      this.ledger.record(claim, place, { snooze: NEWER_FORMAT_SNOOZE_MS });
    } catch (thrown) {
      const error = asError(thrown);
      this.ledger.record(claim, place, deadLetter(error));
      this.events.emit('deadLetter', { queue: this.listener.name, id, error });
    }
    return undefined;
  }

  private startWaiting(): void {
    if (this.waiting.length === 0) return;
    while (this.waiting.length > 0 && this.running.size < this.listener.settings.concurrency) {
      const call = new Call(this.waiting.shift() as Delivery[]);
      this.running.add(call);
      this.listener.handle(call).then(
        () => this.end(call),
        (thrown) => this.end(call, asError(thrown)),
      );
    }
    this.timer ??= setTimeout(() => this.timeOut(), this.listener.settings.timeout).unref();
  }

  // One timer serves all calls: it is set for the oldest.
  private timeOut(): void {
    const { timeout } = this.listener.settings;
    for (const call of this.running) {
      const left = call.startedAt + timeout - performance.now();
      if (left > 0) {
        this.timer = setTimeout(() => this.timeOut(), Math.ceil(left)).unref();
        return;
      }
      const error = new HandlerTimeoutError(`The listener did not finish within ${timeout} ms`);
      call.abort(error);
      this.end(call, error, false);
    }
    this.timer = undefined;
  }

  private end(call: Call, error?: Error, maySplit = true): void {
    if (!this.running.delete(call)) return;
    const { deliveries } = call;
    const undecided = error && maySplit && !isOutage(error) ? deliveries.filter(isUndecided) : [];
    const split = undecided.length > 1;
    if (split) {
      const copies = undecided.map((delivery) => delivery.copy());
      this.waiting.unshift(copies.slice(0, copies.length >> 1), copies.slice(copies.length >> 1));
    }

    let [concluded, failed] = [0, 0];
    let outage: Error | undefined;
    for (const delivery of deliveries) {
      if (split && isUndecided(delivery)) continue;
      const decision = delivery.decision ?? error;
      if (isOutage(decision)) outage = decision as Error;
      else if (decision instanceof Error) failed++;
      concluded++;
      this.record(delivery, this.outcomeOf(delivery, decision));
    }
    if (outage) this.rest(outage);
    else this.restMs = 0;

    const durationMs = performance.now() - call.startedAt;
    this.readAhead?.noteCall(durationMs);
    if (concluded > 0) {
      this.events.emit('handled', { queue: this.listener.name, messages: concluded, failed, durationMs });
    }
    this.startWaiting();
    this.onProgress();
  }

  private outcomeOf(delivery: Delivery, decision: Detail | Error | undefined): string | Detail {
    if (decision === undefined) {
      const { fingerprint, orderKey } = delivery.envelope;
      return fingerprint === undefined && orderKey === undefined ? Outcome.dropped : Outcome.finished;
    }
    if (isOutage(decision)) return Outcome.returned;
    if (!(decision instanceof Error)) return decision;
    const detail = retryOrBury(decision, delivery.attempt, this.listener.settings);
    if ('failure' in detail && this.ledger.has(delivery.claim.id)) {
      this.events.emit('deadLetter', { queue: this.listener.name, id: delivery.id, error: decision });
    }
    return detail;
  }

  private rest(error: Error): void {
    this.giveBackWaiting();
    if (performance.now() < this.restUntil) return;
    if (this.restMs === 0) this.events.emit('outage', { queue: this.listener.name, error });
    this.restMs = Math.min(OUTAGE_PAUSE_MS.max, Math.max(OUTAGE_PAUSE_MS.first, this.restMs * 2));
    this.restUntil = performance.now() + this.restMs;
  }

  private record(delivery: Delivery, outcome: string | Detail): void {
    this.bytes -= delivery.element.length;
    this.ledger.record(delivery.claim, delivery.place, outcome);
  }
}

function isUndecided({ decision }: Delivery): boolean {
  return decision === undefined;
}
