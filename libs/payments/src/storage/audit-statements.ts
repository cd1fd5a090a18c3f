import { AuditEntry, insertSql } from '#platform';
import type { AuditMessage } from '#topology';

/**
 * An entry comes in up to three messages, in any order: with no status before the change, with 202 in a queued
 * request, and with the answer's status afterwards. The one that knows most has to win.
 */
const KEEP_OUTCOME = `ON DUPLICATE KEY UPDATE status = COALESCE(NULLIF(status, 202), VALUES(status), status),
  details = COALESCE(VALUES(details), details)`;

/** The statements that store these entries. They are safe to repeat. */
export function auditStatements(messages: readonly AuditMessage[]): string[] {
  if (messages.length === 0) return [];
  // In the order of their keys, so that two processors cannot lock the same rows in opposite orders.
  const entries = messages
    .map((message) => ({ ...message, at: new Date(message.at) }))
    .sort((a, b) => (a.id < b.id ? -1 : 1));
  return [`${insertSql(AuditEntry, entries)} ${KEEP_OUTCOME}`];
}
