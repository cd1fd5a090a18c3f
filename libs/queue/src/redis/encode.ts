import { isUtf8 } from 'node:buffer';
import { MessageTooLargeError } from '../errors.js';
import { LARGE_MESSAGE_BYTES, PREVIEW_BYTES } from '../options.js';
import { type CheckedOptions, checkRecordOptions, type QueueRecord } from '../record.js';
import { Code } from './codes.js';
import { decode, type Extras, MAGIC, TEXT_SEPARATOR } from './envelope.js';
import { toJson } from './json.js';
import { newId } from './message-id.js';

const FORMAT_1 = `${MAGIC}1`;

/** A message on its way to Redis. */
export interface Outgoing {
  id: string;
  /** What the `ids` hash holds while it waits. It is absent unless the producer chose the id or the message is tracked. */
  marker?: string;
  orderKey?: string;
  group?: string;
  topic?: string;
  element: string | Buffer;
  /** A large payload, which is stored beside the element. */
  body?: { field: string; bytes: Buffer };
  /** Close to the whole size, and exact only where a limit is near. */
  bytes: number;
  /** Where it goes: to the list (false), to the line of this name, or where Redis reads from its header (true). */
  route: boolean | string;
  /** Whether claims have to read its header: it can expire, or be replaced while it waits. */
  mayLapse: boolean;
  isTracked: boolean;
  isDebounced: boolean;
}

export interface EncodeOptions {
  extras?: Extras;
  /** A large payload leaves the element, which then cannot be stored inside another message. */
  detach?: boolean;
  /** The message gets a job, with or without an id of the producer's. */
  track?: boolean;
  /** The id to use if the record has none, for a caller that needs it beforehand. */
  generatedId?: string;
}

export function encode(
  record: QueueRecord,
  maxBytes: number,
  { extras, detach = false, track = false, generatedId }: EncodeOptions = {},
): Outgoing {
  const { data } = record;
  const options = checkRecordOptions(record.options);
  const { headers, attempts, backoff } = options;
  let payload = data instanceof Uint8Array ? data : toJson(data);
  if (payload === undefined) throw new TypeError('A message needs data that JSON can hold, or a Buffer');
  const hasExtras = extras || headers || attempts !== undefined || backoff !== undefined;
  const extrasText = hasExtras ? JSON.stringify({ ...extras, headers, attempts, backoff }) : '';
  const kind = data instanceof Uint8Array ? Code.kind.bytes : Code.kind.json;

  let body: Outgoing['body'];
  if (detach && payload.length > LARGE_MESSAGE_BYTES) {
    // The caller may reuse its buffer before the batch is sent, so bytes are copied too.
    const mayKeep = payload !== data || options.copy === false;
    const bytes = mayKeep && payload instanceof Buffer ? payload : Buffer.from(payload);
    body = { field: `${newId()} ${bytes.length}`, bytes };
    payload = bytes;
  }
  let bytes = payload.length + extrasText.length;
  if (bytes * 3 > maxBytes)
    bytes = Buffer.byteLength(payload) + (headers ? Buffer.byteLength(extrasText) : 0);
  if (bytes > maxBytes) throw new MessageTooLargeError(bytes, maxBytes);

  const { id = generatedId ?? newId(), orderKey, group } = options;
  const header = `${formatFields(id, options, body?.field, track)}${kind}${extrasText}\n`;
  const inline = body ? body.bytes.subarray(0, PREVIEW_BYTES) : asTextIfPossible(payload);
  return {
    id,
    marker:
      options.id === undefined && !track ? undefined : Code.marker.waiting + (options.fingerprint ?? ''),
    orderKey,
    group,
    topic: extras?.topic,
    element: typeof inline === 'string' ? header + inline : Buffer.concat([Buffer.from(header), inline]),
    body,
    bytes: bytes + header.length,
    route: routeOf(options),
    mayLapse: (options.ttl ?? options.debounceKey) !== undefined,
    isTracked: track,
    isDebounced: options.debounceKey !== undefined,
  };
}

/** Elements that are text are quicker to send, and can be handed to an idle consumer. */
function asTextIfPossible(payload: string | Uint8Array): string | Uint8Array {
  if (typeof payload === 'string' || payload.length > LARGE_MESSAGE_BYTES || !isUtf8(payload)) return payload;
  const text = Buffer.from(payload.buffer, payload.byteOffset, payload.length).toString();
  return text.includes(TEXT_SEPARATOR) ? payload : text;
}

/** A line's name is the one that `Lines.name_for` gives in Lua. */
function routeOf({ orderKey, due, ttl, priority, group }: CheckedOptions): Outgoing['route'] {
  if ((orderKey ?? due ?? ttl) !== undefined) return true;
  return priority === undefined ? (group ?? false) : `${priority}\x1f${group ?? ''}`;
}

/** Format 1 is written whenever it will do, since it is shorter. */
function formatFields(id: string, options: CheckedOptions, bodyField?: string, track = false): string {
  const { fingerprint = '', orderKey = '', due = '', priority, group, ttl, debounceKey } = options;
  const [unchosen, chosen] = track ? [Code.mark.tracked, Code.mark.chosenAndTracked] : ['', Code.mark.chosen];
  const mark = options.id === undefined ? unchosen : chosen + fingerprint;
  const common = `${id}\x1f${mark}\x1f${orderKey}\x1f${Date.now()}\x1f${due}\x1f\x1f\x1f\x1f`;
  const newer = priority ?? group ?? ttl ?? debounceKey ?? bodyField ?? options.attempts ?? options.backoff;
  if (newer === undefined) return FORMAT_1 + common;
  const expires = ttl === undefined ? '' : `+${ttl}`;
  return `${MAGIC}2${common}${priority ?? ''}\x1f${group ?? ''}\x1f${expires}\x1f${debounceKey ?? ''}\x1f${bodyField ?? ''}\x1f\x1f`;
}

/** An element that was encoded earlier, ready to be pushed again. */
export function reopen(element: Buffer): Outgoing {
  const { id, fingerprint, orderKey, group, extras, isTracked } = decode(element);
  const marker = fingerprint === undefined ? undefined : Code.marker.waiting + fingerprint;
  // Only format 2 can have a ttl or a debounce key.
  const mayLapse = element.toString('latin1', 0, FORMAT_1.length) !== FORMAT_1;
  return {
    id,
    marker,
    orderKey,
    group,
    topic: extras?.topic,
    element,
    bytes: element.length,
    route: true,
    mayLapse,
    isTracked,
    isDebounced: mayLapse,
  };
}
