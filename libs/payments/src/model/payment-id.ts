import { hash } from 'node:crypto';
import { DEFAULT_CLIENT } from '#topology';

// A payment's id is a hash of its idempotency key, followed by a hash of the key and the payment. The
// first part is the id of its message and the second the fingerprint, so one marker in Redis tells a
// replay from a conflict, and a unique index on the first part holds the key long after the marker is gone.
// Ids are stored, so none of this can change.
const PREFIX = 'pay_';
const KEY_DIGITS = 24;
const FINGERPRINT_DIGITS = 16;
const CLIENT_DIGITS = 5;
const IS_HEX_DIGIT = Uint8Array.from(
  { length: 128 },
  (_, code) => +/[0-9a-f]/.test(String.fromCharCode(code)),
);

const clientTags = new Map([[DEFAULT_CLIENT, '']]);

export interface IdParts {
  keyHash: string;
  fingerprint: string;
}

export function hashKey(key: string): string {
  return hash('sha256', key).slice(0, KEY_DIGITS);
}

export function fingerprintOf(keyHash: string, canonicalPayment: string, client: string): string {
  const tag = clientTag(client);
  return hash('sha256', keyHash + canonicalPayment).slice(0, FINGERPRINT_DIGITS - tag.length) + tag;
}

/** Whether the client may have sent this payment. It is all that can be told before the payment has a row. */
export function mayBelongTo(id: string, client: string): boolean {
  return id.endsWith(clientTag(client));
}

/** The last digits of the ids of a named client. */
function clientTag(client: string): string {
  let tag = clientTags.get(client);
  if (tag === undefined) clientTags.set(client, (tag = hash('sha256', client).slice(0, CLIENT_DIGITS)));
  return tag;
}

export function joinId({ keyHash, fingerprint }: IdParts): string {
  return PREFIX + keyHash + fingerprint;
}

export function splitId(id: string): IdParts {
  const digits = idDigits(id);
  return { keyHash: digits.slice(0, KEY_DIGITS), fingerprint: digits.slice(KEY_DIGITS) };
}

export function isId(text: string): boolean {
  return text.startsWith(PREFIX) && areIdParts(splitId(text));
}

export function areIdParts({ keyHash, fingerprint }: IdParts): boolean {
  return isHex(keyHash, KEY_DIGITS) && isHex(fingerprint, FINGERPRINT_DIGITS);
}

/** A regular expression mispredicts a branch at every other random digit, which took 6% of a processor's time. */
function isHex(text: string, digits: number): boolean {
  if (text.length !== digits) return false;
  for (let place = 0; place < digits; place++) if (!IS_HEX_DIGIT[text.charCodeAt(place)]) return false;
  return true;
}

/** The id that the text spells, in any letter case, or undefined. */
export function parseId(text: string): string | undefined {
  const id = text.trim().toLowerCase();
  return isId(id) ? id : undefined;
}

export function idDigits(id: string): string {
  return id.slice(PREFIX.length);
}

export function idToBytes(id: string): Buffer {
  return Buffer.from(idDigits(id), 'hex');
}

export function idFromBytes(bytes: Buffer): string {
  return PREFIX + bytes.toString('hex');
}

/** The first and last id that a key can have. */
export function idRangeOfKey(key: string): [first: string, last: string] {
  return idRangeOfKeyHash(hashKey(key));
}

export function idRangeOfKeyHash(keyHash: string): [first: string, last: string] {
  const ending = (digit: string): string =>
    joinId({ keyHash, fingerprint: digit.repeat(FINGERPRINT_DIGITS) });
  return [ending('0'), ending('f')];
}

// A key that a client sends holds no control character, so it never equals one of the keys below.

/** Each client has idempotency keys of its own. */
export function keyOfClient(client: string, key: string): string {
  return client === DEFAULT_CLIENT ? key : `\t${client}\t${key}`;
}

export function keyAtPosition(batchKey: string, position: number): string {
  return `${batchKey}\n${position}`;
}

export function keyOfPlainMessage(messageId: string): string {
  return `\n${messageId}`;
}
