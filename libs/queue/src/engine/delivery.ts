import { asError } from '../errors.js';
import { checkDelay, checkTime } from '../record.js';
import { Code } from '../redis/codes.js';
import type { Envelope } from '../redis/envelope.js';
import { encodeValue } from '../redis/values.js';
import type { Claim, ClaimTracker, Outcome } from './claim-tracker.js';

export interface QueueMessage<Data = unknown> {
  /** The same on every redelivery. One that the transport made is never used again. */
  readonly id: string;
  readonly data: Data;
  /** The payload's exact bytes. */
  readonly body: Buffer;
  /** Milliseconds since 1970. For a plain push, it is when the element was first seen. */
  readonly enqueuedAt: number;
  /** When this delivery was claimed, on the queue's clock, which tests can move. */
  readonly claimedAt: number;
  /** From 1. Snoozes, crashes and outages use no attempt. */
  readonly attempt: number;
  readonly snoozes: number;
  /** Pushed by a foreign client, without an envelope. */
  readonly plain: boolean;
  readonly fingerprint: string | undefined;
  readonly orderKey: string | undefined;
  readonly priority: number;
  readonly group: string | undefined;
  readonly topic: string | undefined;
  readonly headers: Record<string, string>;
  /** Once the listener returns, deliver this message again after so many milliseconds, or at that moment. */
  snooze(delay: number | Date): void;
  /** Once the listener returns, treat this message alone as if the listener had thrown. */
  fail(error: unknown): void;
  /** Stores a value for `client.job`, if the message has a job. It need not be awaited, and never rejects. */
  progress(value: unknown): Promise<void>;
}

const MAX_PROGRESS_BYTES = 65_536;
const UNREAD = Symbol('unread');

export class Delivery implements QueueMessage {
  decision: Outcome | Error | undefined = undefined;
  /** The listener's result and last progress as they are stored, if anything keeps them. */
  result: string | undefined = undefined;
  lastProgress: string | undefined = undefined;
  private parsed: unknown = UNREAD;

  constructor(
    readonly envelope: Envelope,
    readonly claim: Claim,
    readonly place: number,
    private readonly tracker: ClaimTracker,
  ) {}

  get id(): string {
    return this.envelope.id;
  }

  get data(): unknown {
    if (this.parsed === UNREAD) this.parsed = this.envelope.parse();
    return this.parsed;
  }

  get body(): Buffer {
    return this.envelope.payload;
  }

  get enqueuedAt(): number {
    return this.envelope.enqueuedAt;
  }

  get attempt(): number {
    return this.envelope.attempts + 1;
  }

  get snoozes(): number {
    return this.envelope.snoozes;
  }

  get plain(): boolean {
    return this.envelope.kind === Code.kind.plain;
  }

  get fingerprint(): string | undefined {
    return this.envelope.fingerprint || undefined;
  }

  get orderKey(): string | undefined {
    return this.envelope.orderKey;
  }

  get priority(): number {
    return this.envelope.priority;
  }

  get group(): string | undefined {
    return this.envelope.group;
  }

  get topic(): string | undefined {
    return this.envelope.extras?.topic;
  }

  get headers(): Record<string, string> {
    return this.envelope.extras?.headers ?? {};
  }

  /** On Redis's clock, like `claimedAt`; 0 for a message that was never delayed. */
  get dueAt(): number {
    return this.envelope.dueAt;
  }

  get claimedAt(): number {
    return this.claim.claimedAt;
  }

  snooze(delay: number | Date): void {
    this.decision =
      typeof delay === 'object' ? { snoozeUntil: checkTime(delay) } : { snooze: checkDelay(delay) };
  }

  fail(error: unknown): void {
    this.decision = asError(error);
  }

  progress(value: unknown): Promise<void> {
    const encoded = (this.lastProgress = encodeValue(value, MAX_PROGRESS_BYTES));
    if (this.envelope.fingerprint === undefined) return Promise.resolve();
    return this.tracker.recordProgress(this.claim, this.place, this.id, encoded);
  }

  /** For a second call within one claim, since the first may have changed `data`. */
  copy(): Delivery {
    return new Delivery(this.envelope, this.claim, this.place, this.tracker);
  }
}
