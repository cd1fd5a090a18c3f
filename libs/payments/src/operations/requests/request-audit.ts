import type { AuditMessage, ClientRequest } from '#topology';

export function auditDetailsOf(
  { type, id, amount }: ClientRequest,
  replayed: boolean,
): NonNullable<AuditMessage['details']> {
  return { refund: type === 'refund' ? id : undefined, amount, replayed };
}

/** The audit entry that is stored in the same commit as the request. Messages of earlier releases have none. */
export function auditEntriesOf(request: ClientRequest): AuditMessage[] {
  return request.audit ? [{ ...request.audit, status: 202, details: auditDetailsOf(request, false) }] : [];
}
