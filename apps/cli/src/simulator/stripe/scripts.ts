import type { Faults } from '../scenario.js';

export type Result = 'paid' | 'declined' | 'processing' | 'authenticate';

/** What the simulator does with an intent. */
export interface Script {
  /** What confirming leads to. */
  result: Result;
  /** What becomes of it a little later, unless it was canceled meanwhile. */
  later?: Result;
  create?: Faults;
  confirm?: Faults;
  /** For its capture, its cancellation and each of its refunds. */
  afterwards?: Faults;
  /** The status of a new refund, and what becomes of it a little later. The default is `succeeded`. */
  refund?: [first: string, later?: string];
  /** The statuses of the disputes that follow its capture. */
  disputes?: string[];
  /** A bank debit, which needs a mandate unless it was saved with one. */
  isDebit?: true;
  /** It sends a payer who is present to another site, and an intent that forbids redirects refuses it. */
  redirects?: true;
  /** The method that is saved in its place. */
  savedAs?: string;
  /** It can be canceled while it is processing, which Stripe allows only for a few bank debits. */
  cancelable?: true;
  /** Sends no webhook, so that only a check can learn the outcome. */
  silent?: true;
}

/** By `payment_method`. */
export const SCRIPTS: ReadonlyMap<string, Script> = new Map(
  Object.entries<Script>({
    pm_card_visa: { result: 'paid' },
    pm_card_chargeDeclined: { result: 'declined' },
    pm_card_threeDSecure2Required: { result: 'authenticate' },
    pm_card_createDispute: { result: 'paid', disputes: ['needs_response'] },
    pm_card_createMultipleDisputes: { result: 'paid', disputes: ['needs_response', 'needs_response'] },
    pm_card_createDisputeInquiry: { result: 'paid', disputes: ['warning_needs_response'] },
    pm_card_pendingRefund: { result: 'paid', refund: ['pending', 'succeeded'] },
    pm_card_refundFail: { result: 'paid', refund: ['succeeded', 'failed'] },
    pm_debit: { result: 'processing', later: 'paid', isDebit: true },
    pm_debit_bounces: { result: 'processing', later: 'declined', isDebit: true },
    pm_wallet: { result: 'paid', redirects: true },
    pm_ideal: { result: 'paid', redirects: true, savedAs: 'pm_debit' },
    pm_timeout_after_create: { result: 'paid', create: { after: 'timeout' }, silent: true },
    pm_timeout_before_charge: { result: 'paid', confirm: { before: 'timeout' }, silent: true },
    pm_timeout_after_charge: { result: 'paid', confirm: { after: 'timeout' }, silent: true },
    pm_timeout_after_decline: { result: 'declined', confirm: { after: 'timeout' }, silent: true },
    pm_timeout_with_webhook: { result: 'paid', confirm: { after: 'timeout' } },
    pm_processing: { result: 'processing', later: 'paid' },
    pm_processing_forever: { result: 'processing', cancelable: true },
    pm_declined_then_paid: { result: 'declined', later: 'paid' },
    pm_conflict: { result: 'paid', confirm: { before: 409 } },
    pm_rate_limited: { result: 'paid', confirm: { before: 429 } },
    pm_server_error: { result: 'paid', confirm: { before: 500 } },
    pm_server_error_after_charge: { result: 'paid', confirm: { after: 500 }, silent: true },
    pm_then_lost_request: { result: 'paid', afterwards: { before: 'timeout' }, silent: true },
    pm_then_lost_answer: { result: 'paid', afterwards: { after: 'timeout' }, silent: true },
    pm_then_error_before: { result: 'paid', afterwards: { before: 500 }, silent: true },
    pm_then_error_after: { result: 'paid', afterwards: { after: 500 }, silent: true },
  }),
);
