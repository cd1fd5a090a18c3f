import { type EntityManager, IsNull, Like, MoreThan, Not } from 'typeorm';
import { AuditEntry, auditIdPrefix } from '#platform';
import { acceptedAt, type Payment } from '../model/payment.entity.js';

export const ERASED = '[erased]';

/** Entries from this long before a payment was accepted are searched too, in case clocks disagree. */
const MARGIN_MS = 86_400_000;

/** Erases what operators typed about a payment. Who did what to it, and when, stays on record. Resolves to the erased entries. */
export async function redactAuditRecord(
  manager: EntityManager,
  payment: Payment,
  ids: string[],
): Promise<AuditEntry[]> {
  const since = Math.max((acceptedAt(payment)?.getTime() || 0) - MARGIN_MS, 0);
  const later = { id: MoreThan(auditIdPrefix(since)), body: Not(IsNull()) };
  const entries = await manager.findBy(
    AuditEntry,
    ids.map((id) => ({ ...later, path: Like(`%${id}%`) })),
  );
  for (const entry of entries) {
    entry.body = withoutText(entry.body!);
    await manager.update(AuditEntry, { id: entry.id }, { body: entry.body });
  }
  return entries;
}

/** A request is recorded before it is validated, so any of its fields may hold text. A long one is cut short. */
export function withoutText(body: string): string {
  const erase = (name: string, value: unknown): unknown =>
    typeof value === 'string' && !(name === 'status' && /^(succeeded|failed)$/i.test(value)) ? ERASED : value;
  try {
    return JSON.stringify(JSON.parse(body, erase));
  } catch {
    return JSON.stringify(ERASED);
  }
}
