import { MessageTooLargeError } from '../errors.js';
import { Code } from './codes.js';

/** A result or a progress as it is stored: the letter of its kind, then JSON or base64. */
export function encodeValue(value: unknown, maxBytes: number): string {
  const text =
    value instanceof Uint8Array
      ? Code.kind.bytes + Buffer.from(value).toString('base64')
      : Code.kind.json + (JSON.stringify(value) ?? 'null');
  if (text.length > maxBytes) throw new MessageTooLargeError(text.length, maxBytes);
  return text;
}

export function decodeValue(stored: string | null | undefined): unknown {
  if (!stored) return null;
  return stored[0] === Code.kind.bytes ? Buffer.from(stored.slice(1), 'base64') : JSON.parse(stored.slice(1));
}
