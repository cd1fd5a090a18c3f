import type { EntityManager } from 'typeorm';
import { columnSql } from '#platform';
import { idFromBytes, idRangeOfKeyHash, splitId } from '../model/payment-id.js';
import { Payment } from '../model/payment.entity.js';

// MySQL tests each row that it finds against the ranges one by one, so long lists take quadratic time.
const KEYS_PER_QUERY = 100;
/** A repair brings a payment back from its provider, who was never told the payer's name or the mode. */
const IS_REPAIRED_SQL = 'COALESCE(first_name, payer_name, payment_mode, redacted_at) IS NULL';

interface KeyRow {
  id: Buffer;
  key_conflict: string;
  status: string;
  is_repaired: unknown;
}

/** What MySQL holds under some idempotency keys. */
export interface StoredKeys {
  /** For each key's hash, the id of the payment that the key names. */
  owners: Map<string, string>;
  /** The ids of all payments that were stored under these keys and not rejected, but for the repaired ones. */
  accepted: Set<string>;
  /** These lack what only their client knows, so a gateway queues a resend of one as if its row were lost. */
  repaired: Set<string>;
  rejected: Set<string>;
}

export async function readKeys(manager: EntityManager, keyHashes: readonly string[]): Promise<StoredKeys> {
  const keys: StoredKeys = {
    owners: new Map(),
    accepted: new Set(),
    repaired: new Set(),
    rejected: new Set(),
  };
  const ranges = [...new Set(keyHashes)].map((keyHash) => {
    const [first, last] = idRangeOfKeyHash(keyHash).map((id) => columnSql(Payment, 'id', id));
    return `id BETWEEN ${first} AND ${last}`;
  });
  const rows: KeyRow[] = [];
  for (let start = 0; start < ranges.length; start += KEYS_PER_QUERY) {
    const anyKey = ranges.slice(start, start + KEYS_PER_QUERY).join(' OR ');
    const sql = `SELECT id, key_conflict, status, ${IS_REPAIRED_SQL} AS is_repaired FROM payments FORCE INDEX (by_key) WHERE ${anyKey}`;
    rows.push(...(await manager.query<KeyRow[]>(sql)));
  }
  for (const row of rows) {
    const id = idFromBytes(row.id);
    if (row.status === 'rejected') keys.rejected.add(id);
    else (Number(row.is_repaired) ? keys.repaired : keys.accepted).add(id);
    if (row.key_conflict === '') keys.owners.set(splitId(id).keyHash, id);
  }
  return keys;
}
