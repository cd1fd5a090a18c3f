import { toTenThousandths } from '../../model/money.js';
import type { PaymentProvider } from '../../model/provider.js';
import type { CallEntry } from '../../model/timeline.js';
import { isUndecided } from '../../model/transitions.js';
import type { Operation } from '../../model/operation.entity.js';
import type { PaymentChange } from '../state/payment-change.js';
import {
  findOperation,
  isLive,
  type PaymentState,
  pendingOperation,
  unrefunded,
} from '../state/payment-state.js';
import { admitQueued } from './admission.js';
import type { Progress } from './next-step.js';
import {
  applyCancellation,
  applyChargeOutcome,
  applyRefundOutcome,
  movePayment,
  type Outcome,
  refuseCancellation,
  startCancellation,
} from './outcomes.js';

// What each step of the runner does to the stored state. This is where the kinds of operation differ.

const IN_PROGRESS: readonly CallEntry['outcome'][] = ['processing', 'requires_action', 'authorized'];

export function isTurnedAway(outcome: CallEntry['outcome']): boolean {
  return outcome === 'rate_limited' || outcome === 'unavailable';
}

export function sendingOf(
  state: PaymentState,
  { kind, provider_id }: Operation,
  provider: PaymentProvider,
): Progress['sending'] {
  const { status } = state.payment;
  if (kind === 'charge' && status === 'authorized') return 'authorized';
  if (!provider[kind]) return 'never';
  if (kind === 'cancel') return 'repeatedly';
  // A refund that has an id at the provider exists there, whatever a check says. It may not even be Paybelt's.
  if (kind === 'refund') return provider_id === null ? 'once' : 'never';
  return pendingOperation(state, 'cancel') || (kind === 'charge' && status !== 'pending') ? 'never' : 'once';
}

/** Puts the operation on the timeline before it is sent, so that a crash can never make it look unsent. */
export function markStarted(change: PaymentChange, operation: Operation, startedAt: Date): boolean {
  const { id, kind, amount } = operation;
  if (kind === 'refund' && operation.started_at === null) {
    // A refund made at the provider may have used up the money since this one was admitted.
    const left = unrefunded(
      change,
      (other) => isLive(other) && (other.started_at ?? other.provider_id) !== null,
    );
    if (toTenThousandths(amount!) > left) {
      change.setOperationStatus(operation, 'rejected', 'amount_too_large');
      return false;
    }
  }
  if (operation.started_at === null) change.setStartedAt(operation, startedAt);
  change.addEntry(kind === 'charge' ? { type: 'charge_started' } : { type: 'operation_started', id });
  return true;
}

export function applyAnswer(
  change: PaymentChange,
  id: string,
  entry: CallEntry,
  outcome: Outcome,
  now: number,
): void {
  change.addEntry(entry);
  const before = findOperation(change, id)!;
  const { kind } = before;
  if (kind === 'refund') applyRefundOutcome(change, before, outcome);
  else applyChargeOutcome(change, outcome, 'provider');

  const operation = findOperation(change, id)!;
  if (operation.status !== 'pending') return;
  const { status, reason } = outcome;
  if (entry.call === 'capture' && status === 'authorized') {
    change.setOperationStatus(operation, 'failed', reason ?? 'refused');
  } else if (kind === 'cancel') {
    // One that is only checked has no mark, and its deadline must be on the queue's clock too.
    const started = change.save(operation, { started_at: operation.started_at ?? new Date(now) });
    afterUnconfirmedCancellation(change, started, entry);
  } else if (status === 'processing' || (kind === 'charge' && status === 'requires_action')) {
    change.save(operation, { acknowledged_at: new Date(now) });
  } else if (status === 'unknown' && (operation.started_at ?? operation.acknowledged_at) === null) {
    // It may have waited for days without being asked about, so its outcome is unknown only from now on.
    change.save(operation, { acknowledged_at: new Date(now) });
  }
}

function afterUnconfirmedCancellation(
  change: PaymentChange,
  cancellation: Operation,
  entry: CallEntry,
): void {
  const { call, outcome } = entry;
  if (call === 'cancel' && IN_PROGRESS.includes(outcome) && change.payment.status !== 'failed') {
    refuseCancellation(change, cancellation, `the provider cannot cancel it while it is ${outcome}`);
  } else if (outcome === 'never_received') {
    // The charge may still be on its way, so the cancellation stays open and goes on asking.
    applyCancellation(change, cancellation);
  }
}

/** Where the provider cannot cancel, one check is all that an operator's word waits for. The checks then go on. */
export function trustOperator(change: PaymentChange, id: string): void {
  const cancellation = findOperation(change, id)!;
  if (cancellation.status === 'pending' && cancellation.operator !== null)
    applyCancellation(change, cancellation);
}

/** Stops following an operation whose outcome is still not known, and leaves it to a person. */
export function giveUp(change: PaymentChange, id: string, reason: string, provider: PaymentProvider): void {
  const operation = findOperation(change, id)!;
  if (operation.status !== 'pending') return;
  const { status } = change.payment;
  if (operation.kind === 'charge' && status === 'requires_action' && provider.cancel) {
    // A payer who has walked away leaves no doubt, only a charge that must not stay payable.
    if (!pendingOperation(change, 'cancel')) startCancellation(change, 'expired', null);
    return;
  }
  if (operation.kind !== 'charge') {
    const isApplied = operation.kind === 'cancel' && !isUndecided(status) && status !== 'succeeded';
    change.setOperationStatus(operation, isApplied ? 'succeeded' : 'needs_review', reason);
  }
  if (operation.kind !== 'refund') movePayment(change, { status: 'needs_review', by: 'deadline', reason });
  admitQueued(change);
}
