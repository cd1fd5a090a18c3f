import type { FastifyRequest } from 'fastify';
import { auditDetailsOf } from '#payments';
import { noteInAudit } from '#platform';
import type { ClientRequest } from '#topology';

/** Tells the audit record what was asked for. Unless it was a replay, the queued request carries the entry. */
export function noteAccepted(http: FastifyRequest, request: ClientRequest, replayed: boolean): void {
  noteInAudit(http, auditDetailsOf(request, replayed));
  http.isAuditQueued = !replayed;
}
