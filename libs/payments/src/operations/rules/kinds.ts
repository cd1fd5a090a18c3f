import { takenByDisputes } from '../../model/disputes.js';
import { toTenThousandths } from '../../model/money.js';
import type { Operation, OperationKind } from '../../model/operation.entity.js';
import type { Payment } from '../../model/payment.entity.js';
import type { ChargeCall, CheckCall, PaymentProvider, ProviderAnswer } from '../../model/provider.js';
import type { CallEntry } from '../../model/timeline.js';
import { isUndecided } from '../../model/transitions.js';
import type { PaymentChange } from '../state/payment-change.js';
import {
  findOperation,
  isLive,
  type PaymentState,
  pendingOperation,
  undecidedOperation,
  unrefunded,
} from '../state/payment-state.js';
import type { ResendPolicy } from './next-step.js';
import {
  applyCancellation,
  applyChargeOutcome,
  applyRefundOutcome,
  movePayment,
  type Outcome,
  refuseCancellation,
  startCancellation,
  startCompletion,
} from './outcomes.js';
import { toCharge, toMoney, toRefund } from './provider-requests.js';

type Request<Call> = (
  provider: PaymentProvider,
  payment: Payment,
  operation: Operation,
  call: Call,
) => Promise<ProviderAnswer>;

/** What a call has brought. `action` says whether the operation was sent or only asked about. */
export interface Answer extends Outcome {
  action: 'send' | 'check';
  /** No earlier request can have reached the provider. */
  isFirstSend?: boolean;
}

/** All that differs between the kinds of operation. The runner knows no kind. */
interface Kind {
  send: Request<ChargeCall>;
  check: { name: CallEntry['call']; request: Request<CheckCall> };
  /** What a state of the charge means for this operation, where that differs. */
  readsAs?: Partial<Record<Outcome['status'], Outcome['status']>>;
  /** Whether the operation may be sent, in this state, by a provider that has the member for it. */
  resendPolicy(state: PaymentState, operation: Operation): ResendPolicy;
  /** Why the operation is rejected after all, just before it is first sent. */
  lastObstacle?(state: PaymentState, operation: Operation): string | undefined;
  applyOutcome(change: PaymentChange, operation: Operation, answer: Answer, provider: PaymentProvider): void;
  /** The deadline has passed with no outcome. */
  giveUp(change: PaymentChange, operation: Operation, reason: string, provider: PaymentProvider): void;
}

const EXPIRED = 'expired';
const IN_PROGRESS: readonly Outcome['status'][] = ['processing', 'requires_action', 'authorized'];

const CHECK_CHARGE: Kind['check'] = {
  name: 'check',
  request: (provider, payment, _, call) => provider.check(toCharge(payment), call),
};

export const KINDS: Record<OperationKind, Kind> = {
  charge: {
    send: (provider, payment, _, call) => provider.charge(toCharge(payment), call),
    check: CHECK_CHARGE,
    resendPolicy(state) {
      if (state.payment.status === 'authorized') return 'watch';
      const isPastSending = state.payment.status !== 'pending' || undecidedOperation(state, 'complete');
      return isPastSending ? 'never' : unlessCanceling(state);
    },
    applyOutcome(change, _, answer, provider) {
      applyChargeOutcome(change, answer, 'provider');
      // Some providers learn of the payer's step only from the details that the return page passes on.
      if (answer.status === 'requires_action' && answer.refresh?.details && provider.complete) {
        startCompletion(change, answer);
      }
    },
    giveUp(change, _, reason, provider) {
      if (pendingOperation(change, 'complete')) return;
      const wasRefused = change.operations.some(
        (each) => each.reason === EXPIRED && each.status === 'failed',
      );
      if (change.payment.status !== 'requires_action' || !provider.cancel || wasRefused) {
        return sendToReview(change, reason);
      }
      // A payer who has walked away leaves no doubt, only a charge that must not stay payable.
      if (!pendingOperation(change, 'cancel')) startCancellation(change, { reason: EXPIRED });
    },
  },

  complete: {
    send: (provider, payment, { id, metadata }, call) =>
      provider.complete!({ id, details: metadata, charge: toCharge(payment) }, call),
    check: CHECK_CHARGE,
    readsAs: { approved: 'never_received', requires_action: 'never_received', canceled: 'unknown' },
    resendPolicy: () => 'under_key',
    applyOutcome(change, completion, answer) {
      const { action, status, isFirstSend } = answer;
      const isRefused =
        action === 'send' && (status === 'requires_action' || (status === 'canceled' && isFirstSend));
      if (isRefused && completion.status === 'pending') {
        change.setOperationStatus(completion, 'failed', answer.reason ?? status);
      }
      applyChargeOutcome(change, answer, 'provider');
    },
    giveUp: sendBothToReview,
  },

  capture: {
    send: (provider, payment, { id, amount }, call) =>
      provider.capture!({ id, ...toMoney(amount!, payment), charge: toCharge(payment) }, call),
    check: CHECK_CHARGE,
    readsAs: { authorized: 'never_received' },
    resendPolicy: unlessCanceling,
    applyOutcome(change, { id }, answer) {
      applyChargeOutcome(change, answer, 'provider');
      const capture = findOperation(change, id)!;
      if (capture.status === 'pending' && answer.action === 'send' && answer.status === 'authorized') {
        change.setOperationStatus(capture, 'failed', answer.reason ?? 'refused');
      }
    },
    giveUp: sendBothToReview,
  },

  cancel: {
    send: (provider, payment, { id, reason }, call) =>
      provider.cancel!({ id, reason, charge: toCharge(payment) }, call),
    check: CHECK_CHARGE,
    resendPolicy: () => 'freely',
    applyOutcome(change, { id }, answer, provider) {
      // Only a completion could make an approved charge, and none follows a cancellation.
      const isBarred = answer.status === 'approved' && answer.action === 'send';
      applyChargeOutcome(change, isBarred ? { ...answer, status: 'canceled' } : answer, 'provider');
      const cancellation = findOperation(change, id)!;
      if (cancellation.status !== 'pending') return;
      const { action, status } = answer;
      // Where the provider cannot cancel, one check is all that an operator's word waits for.
      const trustsOperator = !provider.cancel && cancellation.operator !== null && !answer.wasLimited;
      if (action === 'send' && IN_PROGRESS.includes(status) && change.payment.status !== 'failed') {
        refuseCancellation(change, cancellation, `the provider cannot cancel it while it is ${status}`);
      } else if (status === 'never_received' || trustsOperator) {
        // A charge that was sent may still be on its way, so the cancellation stays open and goes on asking.
        applyCancellation(change, cancellation);
        const charge = findOperation(change, change.payment.id);
        const wasNeverSent =
          status === 'never_received' && charge?.started_at === null && charge.doubt === null;
        if (wasNeverSent) change.setOperationStatus(cancellation, 'succeeded');
      }
    },
    giveUp(change, cancellation, reason) {
      const { status } = change.payment;
      const isApplied = !isUndecided(status) && status !== 'succeeded';
      change.setOperationStatus(cancellation, isApplied ? 'succeeded' : 'needs_review', reason);
      sendToReview(change, reason);
    },
  },

  refund: {
    send: (provider, payment, refund, call) => provider.refund!(toRefund(payment, refund), call),
    check: {
      name: 'checkRefund',
      // A provider without the member only reports by webhook the refunds that are made in its own dashboard.
      request: async (provider, payment, refund, call) =>
        provider.checkRefund
          ? provider.checkRefund(toRefund(payment, refund), call)
          : { status: 'processing' },
    },
    // A refund that has an id at the provider exists there, whatever a check says. It may not even be Paybelt's.
    resendPolicy: (_, refund) => (refund.provider_id === null ? 'under_key' : 'never'),
    lastObstacle(state, { amount }) {
      // A dispute, or a refund that was made at the provider, may have used up the money since this one was admitted.
      const left = unrefunded(
        state,
        (other) => isLive(other) && (other.started_at ?? other.provider_id) !== null,
      );
      return toTenThousandths(amount!) > left - takenByDisputes(state.payment)
        ? 'amount_too_large'
        : undefined;
    },
    applyOutcome: applyRefundOutcome,
    giveUp: (change, refund, reason) => change.setOperationStatus(refund, 'needs_review', reason),
  },
};

/** Puts the operation on the timeline before it is sent, so that a crash can never make it look unsent. */
export function markStarted(change: PaymentChange, operation: Operation, startedAt: Date): boolean {
  const { id, kind, started_at } = operation;
  const obstacle = started_at === null ? KINDS[kind].lastObstacle?.(change, operation) : undefined;
  if (obstacle) {
    change.setOperationStatus(operation, 'rejected', obstacle);
    return false;
  }
  if (started_at === null) change.setStartedAt(operation, startedAt);
  change.addEntry(id === change.payment.id ? { type: 'charge_started' } : { type: 'operation_started', id });
  return true;
}

function unlessCanceling(state: PaymentState): ResendPolicy {
  return pendingOperation(state, 'cancel') ? 'never' : 'under_key';
}

function sendBothToReview(change: PaymentChange, operation: Operation, reason: string): void {
  change.setOperationStatus(operation, 'needs_review', reason);
  sendToReview(change, reason);
}

function sendToReview(change: PaymentChange, reason: string): void {
  movePayment(change, { status: 'needs_review', by: 'deadline', reason });
}
