// Other programs may be able to write to Redis, and a processor runs a copy's SQL. So each copy is signed, with a
// key that only MySQL has.
import { createHmac, timingSafeEqual } from 'node:crypto';

const SIGNATURE_LENGTH = 64;

export function signCopy(key: string, id: string, sql: string): Buffer {
  const copy = Buffer.allocUnsafe(SIGNATURE_LENGTH + Buffer.byteLength(sql));
  copy.write(sql, SIGNATURE_LENGTH);
  signatureOf(key, id, copy).copy(copy);
  return copy;
}

/** Null unless the copy was signed with this key, under this id. */
export function sqlOfCopy(key: string, id: string, copy: Buffer | null): string | null {
  if (copy === null || copy.length < SIGNATURE_LENGTH) return null;
  const isSigned = timingSafeEqual(copy.subarray(0, SIGNATURE_LENGTH), signatureOf(key, id, copy));
  return isSigned ? copy.toString('utf8', SIGNATURE_LENGTH) : null;
}

function signatureOf(key: string, id: string, copy: Buffer): Buffer {
  return Buffer.from(
    createHmac('sha256', key).update(`${id} `).update(copy.subarray(SIGNATURE_LENGTH)).digest('hex'),
  );
}
