import { randomBytes } from 'node:crypto';
import { MessageTooLargeError } from '../errors.js';
import { MAX_DELAY_MS } from '../options.js';
import type { QueueRecord } from '../record.js';

// A list element, as docs/wire-format.md describes it. shard-script.ts holds the Lua side.
const MAGIC = '\x01PB';
export const FORMAT_VERSION = '1';
const SEPARATOR = '\x1f';
const HEADER_FIELDS = 9;
const MAX_LABEL_LENGTH = 512;
const UNFIT_FOR_HEADER = /[\p{Cc}\p{Cs}]/u;

/** JSON, bytes, or whatever a foreign client pushed. */
export type PayloadKind = 'j' | 'b' | 'p';

export interface Extras {
  headers?: Record<string, string>;
  topic?: string;
  reply?: { channel: string; timeout: number };
}

export interface Outgoing {
  id: string;
  orderKey?: string;
  topic?: string;
  element: string | Buffer;
  /** Close to the element's size; exact only where a limit is near. */
  bytes: number;
  /** Has no id of the caller's, no delay and no order key, so Redis need not look inside. */
  simple: boolean;
  mayConflict: boolean;
}

export interface Envelope {
  version: string;
  id: string;
  /** Absent unless the producer chose the id. */
  fingerprint?: string;
  orderKey?: string;
  enqueuedAt: number;
  dueAt: number;
  attempts: number;
  snoozes: number;
  kind: PayloadKind;
  extras?: Extras;
  bodyStart: number;
}

const idPrefix = randomBytes(9).toString('base64url');
let idCount = 0;

export function newId(): string {
  return idPrefix + (idCount++).toString(36);
}

export function encode({ data, options }: QueueRecord, maxBytes: number, extras?: Extras): Outgoing {
  const { fingerprint, delay, orderKey, headers } = options;
  const chosenId = options.id === undefined ? undefined : label('id', options.id);
  if (fingerprint !== undefined && chosenId === undefined) throw new TypeError('A fingerprint needs an id');
  const id = chosenId ?? newId();
  const mark = chosenId === undefined ? '' : `#${fingerprint ? label('fingerprint', fingerprint) : ''}`;
  const key = orderKey === undefined ? undefined : label('orderKey', orderKey);
  const due = delay === undefined ? '' : dueField(delay);

  const payload = data instanceof Uint8Array ? data : (JSON.stringify(data) as string | undefined);
  if (payload === undefined) throw new TypeError('A message needs data that JSON can hold, or a Buffer');
  const extrasText = headers || extras ? JSON.stringify({ ...extras, headers }) : '';
  const isText = typeof payload === 'string';
  let bytes = payload.length + extrasText.length;
  if (bytes * 3 > maxBytes)
    bytes = Buffer.byteLength(payload) + (headers ? Buffer.byteLength(extrasText) : 0);
  if (bytes > maxBytes) throw new MessageTooLargeError(bytes, maxBytes);

  const header =
    `${MAGIC}${FORMAT_VERSION}${id}\x1f${mark}\x1f${key ?? ''}\x1f${Date.now()}\x1f${due}\x1f\x1f\x1f\x1f` +
    `${isText ? 'j' : 'b'}${extrasText}\n`;
  return {
    id,
    orderKey: key,
    topic: extras?.topic,
    element: isText ? header + payload : Buffer.concat([Buffer.from(header), payload]),
    bytes: bytes + header.length,
    simple: mark === '' && key === undefined && due === '',
    mayConflict: mark.length > 1,
  };
}

/** Throws on an element that starts like an envelope and is none. */
export function decode(element: Buffer): Envelope {
  const headerEnd = element.indexOf(10);
  const fields = element.toString('utf8', MAGIC.length, headerEnd).split(SEPARATOR);
  if (fields.length < HEADER_FIELDS) throw new TypeError("The message's envelope is malformed");
  const [versionAndId, mark, orderKey, enqueuedAt, dueAt, attempts, , snoozes, rest] = fields;
  const version = versionAndId[0];
  return {
    version,
    id: versionAndId.slice(1),
    fingerprint: mark === '' ? undefined : mark.slice(1),
    orderKey: orderKey || undefined,
    enqueuedAt: Number(enqueuedAt),
    dueAt: Number(dueAt),
    attempts: Number(attempts),
    snoozes: Number(snoozes),
    kind: rest[0] as PayloadKind,
    extras: rest.length > 1 && version === FORMAT_VERSION ? (JSON.parse(rest.slice(1)) as Extras) : undefined,
    bodyStart: headerEnd + 1,
  };
}

/** An element that was encoded earlier, ready to be pushed again. */
export function reopen(element: Buffer): Outgoing {
  const { id, orderKey, extras } = decode(element);
  return {
    id,
    orderKey,
    topic: extras?.topic,
    element,
    bytes: element.length,
    simple: false,
    mayConflict: false,
  };
}

export function checkDelay(milliseconds: number): number {
  if (typeof milliseconds !== 'number' || !(milliseconds >= 0 && milliseconds <= MAX_DELAY_MS)) {
    throw new RangeError(`A delay must be between 0 ms and 100 years, not ${String(milliseconds)}`);
  }
  return Math.ceil(milliseconds);
}

function dueField(delay: number | Date): string {
  if (typeof delay !== 'object') return `+${checkDelay(delay)}`;
  checkDelay(Math.max(0, delay.getTime() - Date.now()));
  return String(Math.max(1, delay.getTime()));
}

function label(name: string, value: string): string {
  const text: unknown = Number.isSafeInteger(value) ? String(value) : value;
  if (
    typeof text !== 'string' ||
    text === '' ||
    text.length > MAX_LABEL_LENGTH ||
    UNFIT_FOR_HEADER.test(text)
  ) {
    throw new TypeError(
      `${name} must be text of 1 to ${MAX_LABEL_LENGTH} characters, without control characters`,
    );
  }
  return text;
}
