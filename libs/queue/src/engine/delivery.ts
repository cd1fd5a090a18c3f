import { isUtf8 } from 'node:buffer';
import { asError, PermanentError } from '../errors.js';
import type { Detail } from '../redis/settle.js';
import { checkDelay, type Envelope } from '../redis/envelope.js';
import type { Claim } from './ledger.js';

export interface QueueMessage<Data = unknown> {
  /** The same on every redelivery. One that the transport made is never used again. */
  readonly id: string;
  readonly data: Data;
  /** The payload's exact bytes. */
  readonly body: Buffer;
  /** Milliseconds since 1970; for a plain push, when it was first claimed. */
  readonly enqueuedAt: number;
  /** From 1. Snoozes, crashes and outages use no attempt. */
  readonly attempt: number;
  readonly snoozes: number;
  /** Pushed by a foreign client, without an envelope. */
  readonly plain: boolean;
  readonly fingerprint: string | undefined;
  readonly orderKey: string | undefined;
  readonly topic: string | undefined;
  readonly headers: Record<string, string>;
  /** Once the listener returns, deliver this message again after so many milliseconds, or at that moment. */
  snooze(delay: number | Date): void;
  /** Once the listener returns, treat this message alone as if the listener had thrown. */
  fail(error: unknown): void;
}

const UNREAD = Symbol('unread');
const utf8 = new TextDecoder();

export class Delivery implements QueueMessage {
  decision?: Detail | Error;
  private parsed: unknown = UNREAD;

  constructor(
    readonly envelope: Envelope,
    readonly element: Buffer,
    readonly claim: Claim,
    readonly place: number,
  ) {}

  get id(): string {
    return this.envelope.id;
  }

  get data(): unknown {
    if (this.parsed === UNREAD) this.parsed = this.parse();
    return this.parsed;
  }

  get body(): Buffer {
    return this.element.subarray(this.envelope.bodyStart);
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
    return this.envelope.kind === 'p';
  }

  get fingerprint(): string | undefined {
    return this.envelope.fingerprint || undefined;
  }

  get orderKey(): string | undefined {
    return this.envelope.orderKey;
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
    if (typeof delay !== 'object') this.decision = { snooze: checkDelay(delay) };
    else {
      checkDelay(Math.max(0, delay.getTime() - Date.now()));
      this.decision = { snoozeUntil: Math.max(1, delay.getTime()) };
    }
  }

  fail(error: unknown): void {
    this.decision = asError(error);
  }

  /** For a second call within one claim: the first may have changed `data`, and may still be running. */
  copy(): Delivery {
    return new Delivery(this.envelope, this.element, this.claim, this.place);
  }

  private parse(): unknown {
    const { kind, bodyStart } = this.envelope;
    if (kind === 'b' || (kind === 'p' && !isUtf8(this.body))) return this.body;
    const text = kind === 'p' ? utf8.decode(this.body) : this.element.toString('utf8', bodyStart);
    try {
      return JSON.parse(text);
    } catch (cause) {
      if (kind === 'p') return text;
      throw new PermanentError('The message says that it holds JSON, and does not', { cause });
    }
  }
}
