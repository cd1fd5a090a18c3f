/** An `AuditMessage` for each change through the admin API. */
export const AUDIT_QUEUE = 'audit';

/** Sent before an admin change runs, and again with its `status` afterwards. */
export interface AuditMessage {
  id: string;
  /** ISO 8601. */
  at: string;
  operator: string;
  method: string;
  path: string;
  body: string | null;
  request_id: string;
  status: number | null;
}
