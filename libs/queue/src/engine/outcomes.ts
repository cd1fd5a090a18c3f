import { asError, HandlerTimeoutError, MessageTooLargeError, PermanentError } from '../errors.js';
import { Code } from '../redis/codes.js';
import type { Envelope } from '../redis/envelope.js';
import { encodeValue } from '../redis/values.js';
import type { Call } from './call.js';
import type { Claim, ClaimTracker, Outcome } from './claim-tracker.js';
import type { ConsumerContext } from './consumer-context.js';
import { Delivery } from './delivery.js';
import { describeFailure, isPermanent, retryOrDeadLetter, usesNoAttempt } from './failure.js';
import type { Listener } from './listener.js';

const HOLD_BACK_MS = 5000;
const MALFORMED =
  'The element starts with \\x01PB, but is neither an envelope nor one line of JSON with id, delay, dueAt, group, priority or headers before a payload';

/** Turns what happened to a message into the outcome that Redis is told, and emits the events that go with it. */
export class Outcomes {
  constructor(
    private readonly listener: Listener,
    private readonly tracker: ClaimTracker,
    private readonly context: ConsumerContext,
  ) {}

  /** Returns the delivery for a place in a claim, unless the message cannot be run. Then it has its outcome already. */
  open(claim: Claim, place: number): Delivery | undefined {
    const envelope = claim.envelopes[place];
    const fault = envelope instanceof Error ? envelope : this.faultOf(envelope);
    if (fault) {
      const [id, junk] = envelope instanceof Error ? ['', true] : [envelope.id, envelope.isForeign];
      this.tracker.record(claim, place, { ...describeFailure(fault, false), junk });
      this.context.events.emit('deadLetter', { queue: this.listener.name, id, error: fault });
    } else if (this.mayRunNow(envelope as Envelope, claim))
      return new Delivery(envelope as Envelope, claim, place, this.tracker);
    else this.tracker.record(claim, place, { snooze: HOLD_BACK_MS });
    return undefined;
  }

  /** Notes the result of a message that is done, if results are kept. Returns the error if it cannot be stored. */
  keepResult(delivery: Delivery, result: unknown): Error | undefined {
    const { keepResult, keepFinished } = this.listener.settings;
    const keepsResult = keepResult && delivery.envelope.fingerprint !== undefined;
    if (!keepsResult && !keepFinished) return undefined;
    try {
      delivery.result = encodeValue(result, this.context.maxMessageBytes);
      if (keepsResult)
        this.tracker.recordResult(delivery.claim, delivery.place, delivery.id, delivery.result);
      return undefined;
    } catch (cause) {
      return new PermanentError(
        `The listener finished, but its result cannot be kept: ${asError(cause).message}`,
      );
    }
  }

  /** Redis is spared from reading the message again unless something hangs on it. */
  ofDone({ envelope, result, lastProgress }: Delivery): Outcome {
    const { fingerprint, orderKey, bodyField, attempts, group, extras } = envelope;
    if (extras?.reply) return Code.outcome.discarded;
    if (this.listener.settings.keepFinished && result) {
      const isPlain =
        envelope.hasGeneratedJobId && (orderKey ?? bodyField ?? group ?? lastProgress) === undefined;
      return { result, progress: lastProgress, isPlain };
    }
    if (orderKey !== undefined || bodyField !== undefined || attempts > 0 || envelope.isTracked)
      return Code.outcome.finished;
    // Another client's id or group need not be UTF-8, and then would not survive the way back.
    if (fingerprint === undefined && !(group && envelope.isForeign)) return Code.outcome.acked;
    return envelope.isForeign ? Code.outcome.finished : Code.outcome.remembered;
  }

  ofFailed(delivery: Delivery, error: Error): Outcome {
    const { name: queue, settings } = this.listener;
    const { id, attempt, envelope, claim } = delivery;
    const detail = retryOrDeadLetter(error, envelope, settings);
    if (!this.tracker.has(claim.id)) return detail;
    if ('retry' in detail)
      this.context.events.emit('failed', { queue, id, error, attempt, retryInMs: detail.retry });
    else {
      this.context.events.emit('deadLetter', { queue, id, error });
      if (envelope.extras?.parent) this.context.sweeper.hurry();
    }
    return detail;
  }

  /** During a rolling deploy, a newer process will understand a format that this one does not know. */
  private mayRunNow(envelope: Envelope, claim: Claim): boolean {
    if (!envelope.mayChangeId(claim.absence)) return envelope.isKnown;
    this.context.warn(
      `Plain pushes to "${this.listener.name}" that a missing Redis replica may also hold wait until it is back, ` +
        'or they could run twice under two ids. If it is gone for good, run SENTINEL RESET or CLUSTER FORGET',
    );
    return false;
  }

  private faultOf(envelope: Envelope): Error | undefined {
    const { maxMessageBytes } = this.context;
    if (envelope.exceeds(maxMessageBytes))
      return new MessageTooLargeError(envelope.payloadBytes, maxMessageBytes);
    if (envelope.kind === Code.kind.malformed) return new TypeError(MALFORMED);
    return envelope.isWhole ? undefined : new Error('Only the start of the payload was kept');
  }
}

/**
 * The error that a call's messages are judged by. After an abort, whatever the listener throws is put down to the
 * abort, unless it is a verdict of its own. One that returns has finished its work, unless it had the signal to go by.
 */
export function errorOfCall(call: Call, thrown: Error | undefined): Error | undefined {
  const { abortReason } = call;
  if (!abortReason || (thrown && (isPermanent(thrown) || usesNoAttempt(thrown)))) return thrown;
  return thrown || call.mayHaveStoppedEarly ? abortReason : undefined;
}

/** An abort for any reason but the timeout is not the message's fault, so it goes back with no attempt used. */
export function isInterruption(call: Call, error: unknown): boolean {
  return error === call.abortReason && !(error instanceof HandlerTimeoutError);
}
