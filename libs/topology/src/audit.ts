/** An `AuditMessage` for each change of money, admin change and export. */
export const AUDIT_QUEUE = 'audit';

/** Sent before a change runs, and again with its `status` and `details` afterwards. */
export interface AuditMessage {
  id: string;
  /** ISO 8601. */
  at: string;
  /** Absent from the messages of release 0.1, which had only the client `default`. */
  client?: string;
  operator: string;
  method: string;
  path: string;
  body: string | null;
  request_id: string;
  status: number | null;
  details?: Record<string, string | number | boolean | null | undefined>;
}
