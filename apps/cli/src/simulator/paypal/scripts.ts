import type { Faults } from '../scenario.js';

/** What the PayPal simulator does with an order. */
export interface Script {
  create?: Faults;
  /** For each request that follows the approval: a capture, an authorization, a void and every refund. */
  faults?: Faults;
  /** Its capture is pending, and gets this status a little later. */
  pending?: 'COMPLETED' | 'DECLINED';
  pendingRefund?: true;
  /** When the order begins to read as 404. */
  goes?: 'later' | 'once_completed';
  disputed?: true;
  /** After a decline the order still reads as approved. PayPal's documentation does not say which it does. */
  staysApproved?: true;
  /** Sends no webhook, so that only a check can learn the outcome. */
  silent?: true;
}

/** By the order's description, which is the payment's reference, or by the payer's choice. */
export const PAYPAL_SCRIPTS: ReadonlyMap<string, Script> = new Map(
  Object.entries<Script>({
    pp_lost_order: { create: { after: 'timeout' } },
    pp_lost_request: { faults: { before: 'timeout' }, silent: true },
    pp_lost_answer: { faults: { after: 'timeout' }, silent: true },
    pp_error_before: { faults: { before: 500 }, silent: true },
    pp_error_after: { faults: { after: 500 }, silent: true },
    pp_conflict: { faults: { before: 409 } },
    pp_rate_limited: { faults: { before: 429 } },
    pp_pending: { pending: 'COMPLETED' },
    pp_pending_denied: { pending: 'DECLINED' },
    pp_pending_refund: { pendingRefund: true },
    pp_expires: { goes: 'later' },
    pp_paid_then_gone: { faults: { after: 'timeout' }, goes: 'once_completed', silent: true },
    pp_stays_approved: { staysApproved: true },
    pp_disputed: { disputed: true },
  }),
);
