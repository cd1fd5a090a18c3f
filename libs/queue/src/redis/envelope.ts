import { randomBytes } from 'node:crypto';
import { MessageTooLargeError } from '../errors.js';
import { LARGE_MESSAGE_BYTES, PREVIEW_BYTES } from '../options.js';
import {
  type CheckedOptions,
  checkRecordOptions,
  NO_OPTIONS,
  type QueueRecord,
  type RecordOptions,
} from '../record.js';
import { Code } from './codes.js';
import { toJson } from './json.js';
import type { FlowExtras } from './flow-children.js';

// A list element, as docs/wire-format.md describes it. lua/header.ts is the same format for the scripts.
const MAGIC = '\x01PB';
const FORMAT_1 = `${MAGIC}1`;
const SEPARATOR = 0x1f;
const LINE_FEED = 0x0a;
const ZERO = 0x30;

export type PayloadKind = (typeof Code.kind)[keyof typeof Code.kind];

/** What only the listener's side reads, as JSON at the end of the header. */
export interface Extras extends FlowExtras, Pick<RecordOptions, 'headers' | 'attempts' | 'backoff'> {
  topic?: string;
  reply?: { channel: string; timeout: number };
}

/** A message on its way to Redis. */
export interface Outgoing {
  id: string;
  /** What the `ids` hash holds while it waits. It is absent unless the producer chose the id. */
  marker?: string;
  orderKey?: string;
  group?: string;
  topic?: string;
  element: string | Buffer;
  /** A large payload, which is stored beside the element. */
  body?: { field: string; bytes: Buffer };
  /** Close to the whole size, and exact only where a limit is near. */
  bytes: number;
  /** Whether Redis has to read the header to know where the message goes. */
  isRouted: boolean;
  expires: boolean;
}

const idPrefix = `${randomBytes(9).toString('base64url')}.`;
let idCount = 0;

export function newId(): string {
  return idPrefix + (idCount++).toString(36);
}

/** Whether `newId` may have made it. */
export function looksGenerated(id: string): boolean {
  return /^[\w-]{12}\.[\da-z.]+$/.test(id);
}

/** With `detach`, a large payload leaves the element, which then cannot be stored inside another message. */
export function encode(record: QueueRecord, maxBytes: number, extras?: Extras, detach = false): Outgoing {
  const { data } = record;
  const options = checkRecordOptions(record.options);
  const { headers, attempts, backoff } = options;
  let payload = data instanceof Uint8Array ? data : toJson(data);
  if (payload === undefined) throw new TypeError('A message needs data that JSON can hold, or a Buffer');
  const hasExtras = extras || headers || attempts !== undefined || backoff !== undefined;
  const extrasText = hasExtras ? JSON.stringify({ ...extras, headers, attempts, backoff }) : '';
  const kind = typeof payload === 'string' ? Code.kind.json : Code.kind.bytes;

  let body: Outgoing['body'];
  if (detach && payload.length > LARGE_MESSAGE_BYTES) {
    // The caller may reuse its buffer before the batch is sent, so bytes are copied too.
    const bytes = Buffer.from(payload);
    body = { field: `${newId()} ${bytes.length}`, bytes };
    payload = bytes;
  }
  let bytes = payload.length + extrasText.length;
  if (bytes * 3 > maxBytes)
    bytes = Buffer.byteLength(payload) + (headers ? Buffer.byteLength(extrasText) : 0);
  if (bytes > maxBytes) throw new MessageTooLargeError(bytes, maxBytes);

  const { id = newId(), orderKey, group, due } = options;
  const isUsual = options === NO_OPTIONS && kind === Code.kind.json && !extras && !body;
  const header = isUsual
    ? usualHeader(id)
    : `${formatFields(id, options, body?.field)}${kind}${extrasText}\n`;
  const inline = body ? body.bytes.subarray(0, PREVIEW_BYTES) : payload;
  return {
    id,
    marker: options.id === undefined ? undefined : Code.marker.waiting + (options.fingerprint ?? ''),
    orderKey,
    group,
    topic: extras?.topic,
    element: typeof inline === 'string' ? header + inline : Buffer.concat([Buffer.from(header), inline]),
    body,
    bytes: bytes + header.length,
    isRouted: (orderKey ?? group ?? due ?? options.priority ?? options.ttl) !== undefined,
    expires: options.ttl !== undefined,
  };
}

let usualEnd = { at: 0, text: '' };

/** Most messages are JSON without options, and all that follows the id is then the same for a millisecond. */
function usualHeader(id: string): string {
  if (usualEnd.at !== Date.now()) {
    const fields = formatFields('', NO_OPTIONS).slice(FORMAT_1.length);
    usualEnd = { at: Date.now(), text: [fields, Code.kind.json, '\n'].join('') };
  }
  return FORMAT_1 + id + usualEnd.text;
}

/** Format 1 is written whenever it will do, so that the previous release can run the message during a deploy. */
function formatFields(id: string, options: CheckedOptions, bodyField?: string): string {
  const { fingerprint = '', orderKey = '', due = '', priority, group, ttl, debounceKey } = options;
  const mark = options.id === undefined ? '' : `#${fingerprint}`;
  const common = `${id}\x1f${mark}\x1f${orderKey}\x1f${Date.now()}\x1f${due}\x1f\x1f\x1f\x1f`;
  const newer = priority ?? group ?? ttl ?? debounceKey ?? bodyField ?? options.attempts ?? options.backoff;
  if (newer === undefined) return FORMAT_1 + common;
  const expires = ttl === undefined ? '' : `+${ttl}`;
  return `${MAGIC}2${common}${priority ?? ''}\x1f${group ?? ''}\x1f${expires}\x1f${debounceKey ?? ''}\x1f${bodyField ?? ''}\x1f\x1f`;
}

/** A message as it came from Redis. It points into the reply's bytes, and makes text of them only when asked. */
export class Envelope {
  /** False for a format that is newer than this release. Then only the first eight fields are read. */
  readonly isKnown: boolean;
  /** It is absent unless the producer chose the id. */
  readonly fingerprint: string | undefined;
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
    this.fingerprint = this.readText()?.slice(1);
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
    return this.body?.toString() ?? this.source.toString('utf8', this.payloadStart, this.end);
  }

  /** A producer of ours has checked its message against its own limit, so this concerns only other clients'. */
  exceeds(maxBytes: number): boolean {
    return this.payloadBytes > maxBytes && this.isForeign;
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

/** An element that was encoded earlier, ready to be pushed again. */
export function reopen(element: Buffer): Outgoing {
  const { id, fingerprint, orderKey, group, extras } = decode(element);
  const marker = fingerprint === undefined ? undefined : Code.marker.waiting + fingerprint;
  const expires = element[MAGIC.length] !== ZERO + 1;
  return {
    id,
    marker,
    orderKey,
    group,
    topic: extras?.topic,
    element,
    bytes: element.length,
    isRouted: true,
    expires,
  };
}
