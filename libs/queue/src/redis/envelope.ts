import { isAscii, isUtf8 } from 'node:buffer';
import { PermanentError } from '../errors.js';
import type { RecordOptions } from '../record.js';
import { Code } from './codes.js';
import type { FlowExtras } from './flow-children.js';
import type { ReplicaAbsence } from './replicas.js';

// A list element, as docs/wire-format.md describes it. lua/header.ts is the same format for the scripts.
export const MAGIC = '\x01PB';
/** JSON and headers hold no control characters, so this one can stand between the elements of a hand-off. */
export const TEXT_SEPARATOR = '\x1e';
const SEPARATOR = 0x1f;
const LINE_FEED = 0x0a;
const ZERO = 0x30;
const utf8 = new TextDecoder();

export type PayloadKind = (typeof Code.kind)[keyof typeof Code.kind];

/** What only the listener's side reads, as JSON at the end of the header. */
export interface Extras extends FlowExtras, Pick<RecordOptions, 'headers' | 'attempts' | 'backoff'> {
  topic?: string;
  /** `store` starts the names of the keys in which large replies wait. */
  reply?: { channel: string; timeout: number; store?: string };
  /** For a plain element: an absence that had begun before the element was pushed. */
  absence?: ReplicaAbsence;
}

/** A message as it came from Redis. It points into the reply's bytes, and makes text of them only when asked. */
export class Envelope {
  /** False for a format that is newer than this release. Then only the first eight fields are read. */
  readonly isKnown: boolean;
  /** It is absent unless the `ids` hash has the message: the producer chose the id, or the message is tracked. */
  readonly fingerprint: string | undefined;
  readonly isTracked: boolean;
  /** The message is tracked, and its producer did not choose its id. */
  readonly hasGeneratedJobId: boolean;
  readonly orderKey: string | undefined;
  readonly enqueuedAt: number;
  readonly dueAt: number;
  readonly attempts: number;
  readonly snoozes: number;
  readonly priority: number = 0;
  readonly group: string | undefined;
  /** Where in the `bodies` hash a large payload lies. */
  readonly bodyField: string | undefined;
  readonly kind: PayloadKind = Code.kind.bytes;
  readonly extras: Extras | undefined;
  /** The size of the whole payload. */
  readonly payloadBytes: number;
  private readonly idStart: number;
  private readonly idEnd: number;
  private idText: string | undefined;
  private payloadStart: number;
  private body: Buffer | undefined;

  /** Throws on an element that starts like an envelope and is none. */
  constructor(
    private readonly source: Buffer,
    start: number,
    private readonly end: number,
  ) {
    const version = source[start + MAGIC.length] - ZERO;
    // Each read of a field moves this on, so it ends at the payload.
    this.payloadStart = this.idStart = start + MAGIC.length + 1;
    this.idEnd = this.skipTo(SEPARATOR);
    const mark = this.readText();
    this.fingerprint = mark?.slice(1);
    this.isTracked = mark !== undefined && mark[0] !== Code.mark.chosen;
    this.hasGeneratedJobId = mark === Code.mark.tracked;
    this.orderKey = this.readText();
    this.enqueuedAt = this.readNumber();
    this.dueAt = this.readNumber();
    this.attempts = this.readNumber();
    this.skipTo(SEPARATOR);
    this.snoozes = this.readNumber();
    this.isKnown = version === 1 || version === 2;
    if (version === 2) {
      this.priority = Number(this.readText() ?? 0);
      this.group = this.readText();
      this.skipTo(SEPARATOR);
      this.skipTo(SEPARATOR);
      this.bodyField = this.readText();
      this.skipTo(SEPARATOR);
    }
    if (this.isKnown) {
      this.kind = String.fromCharCode(source[this.payloadStart++]) as PayloadKind;
      const extras = this.readText(LINE_FEED);
      this.extras = extras === undefined ? undefined : (JSON.parse(extras) as Extras);
    }
    this.payloadBytes = this.bodyField ? Number(this.bodyField.split(' ').at(-1)) : end - this.payloadStart;
  }

  get id(): string {
    return (this.idText ??= this.source.toString('utf8', this.idStart, this.idEnd));
  }

  /** Whether another client pushed it. */
  get isForeign(): boolean {
    return this.kind === Code.kind.plain || this.kind === Code.kind.malformed;
  }

  /** False while a large payload has not been attached, and `payload` is only its start. */
  get isWhole(): boolean {
    return this.bodyField === undefined || this.body !== undefined;
  }

  get payload(): Buffer {
    return this.body ?? this.source.subarray(this.payloadStart, this.end);
  }

  get payloadText(): string {
    if (!this.body) return this.source.toString('utf8', this.payloadStart, this.end);
    // Reading ASCII as Latin-1 is a plain copy, which is quicker.
    return this.body.toString(isAscii(this.body) ? 'latin1' : 'utf8');
  }

  /** A producer of ours has checked its message against its own limit, so this concerns only other clients'. */
  exceeds(maxBytes: number): boolean {
    return this.payloadBytes > maxBytes && this.isForeign;
  }

  /** Whether the missing replica may hold this as a plain element, which would get another id after its promotion. */
  mayChangeId(absence: ReplicaAbsence | undefined): boolean {
    if (absence === undefined || this.kind !== Code.kind.plain || this.fingerprint !== undefined)
      return false;
    return this.extras?.absence !== absence;
  }

  /** The payload as a listener gets it. Throws if it says that it is JSON, and is not. */
  parse(): unknown {
    const isPlain = this.kind === Code.kind.plain;
    if (this.kind === Code.kind.bytes || (isPlain && !isUtf8(this.payload))) return this.payload;
    const text = isPlain ? utf8.decode(this.payload) : this.payloadText;
    try {
      return JSON.parse(text);
    } catch (cause) {
      if (isPlain) return text;
      throw new PermanentError('The message says that it holds JSON, and does not', { cause });
    }
  }

  attachBody(body: Buffer | null): void {
    this.body = body ?? undefined;
  }

  /** Returns where the field ends. */
  private skipTo(terminator: number): number {
    const { source, end } = this;
    let offset = this.payloadStart;
    while (offset < end && source[offset] !== terminator) offset++;
    if (offset >= end) throw new TypeError("The message's envelope is malformed");
    this.payloadStart = offset + 1;
    return offset;
  }

  private readText(terminator = SEPARATOR): string | undefined {
    const start = this.payloadStart;
    const end = this.skipTo(terminator);
    return end > start ? this.source.toString('utf8', start, end) : undefined;
  }

  private readNumber(): number {
    let value = 0;
    for (let offset = this.payloadStart, end = this.skipTo(SEPARATOR); offset < end; offset++) {
      // A delay starts with a plus sign until Redis has turned it into a time.
      if (this.source[offset] >= ZERO) value = value * 10 + this.source[offset] - ZERO;
    }
    return value;
  }
}

export function decode(source: Buffer, start = 0, end = source.length): Envelope {
  return new Envelope(source, start, end);
}
