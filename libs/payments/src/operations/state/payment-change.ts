import type { AuditMessage, OperationStatus } from '#topology';
import type { NewEvent } from '../../events/event-log.js';
import { fromTenThousandths, toTenThousandths } from '../../model/money.js';
import type { Payment } from '../../model/payment.entity.js';
import type { StatusEntry, TimelineEntry } from '../../model/timeline.js';
import type { Operation } from '../../model/operation.entity.js';
import { chargeStatus, type PaymentState } from './payment-state.js';
import { toRefundView } from './refund-view.js';

export type StatusMove = Omit<StatusEntry, 'type' | 'from'>;

/**
 * A copy of a payment's state that a decision edits, with what the edits add to the timeline and the event log.
 * It is stored only if it has an entry, since entries raise the revision, which detects a concurrent change.
 */
export class PaymentChange implements PaymentState {
  readonly payment: Payment;
  readonly operations: Operation[];
  readonly entries: TimelineEntry[] = [];
  readonly events: (NewEvent & { movedAt?: Date })[] = [];
  readonly audited: AuditMessage[] = [];
  /** When the money moved, by the provider's word that is being applied. The events that follow carry it. */
  movedAt?: Date;
  /** The ids of the operations whose turn this change records, so that their messages are not waiting any more. */
  readonly answered: string[] = [];

  constructor(
    readonly before: PaymentState,
    readonly at: Date,
    /** New revisions lie above this, because events that MySQL has lost may have had those below. */
    private readonly revisionFloor = 0,
  ) {
    this.payment = { ...before.payment };
    this.operations = [...before.operations];
  }

  addEntry(entry: TimelineEntry): void {
    this.entries.push(entry);
    this.payment.revision = Math.max(this.payment.revision, this.revisionFloor) + 1;
  }

  /** The event's sequence is the number of the latest entry, so each event needs an entry of its own. */
  addEvent(type: NewEvent['type'], refund?: Operation): void {
    const { payment, at, movedAt } = this;
    payment.updated_at = at;
    this.events.push({
      type,
      payment: { ...payment },
      at,
      movedAt,
      refund: refund && toRefundView(refund, payment),
    });
  }

  /** Does not consult the table of transitions: `movePayment` does. */
  setStatus(move: StatusMove): void {
    const { payment } = this;
    this.addEntry({ type: 'status', from: payment.status, ...move });
    payment.status = move.status;
    payment.status_reason = move.reason ?? null;
    if (move.status !== 'requires_action') payment.next_action = null;
    this.addEvent(`payment.${move.status}`);
    const charge = this.operations.find(({ kind }) => kind === 'charge');
    if (charge) this.save(charge, { status: chargeStatus(payment), updated_at: this.at });
  }

  /** The first id stays for ever. */
  offerProviderId(providerId: string | undefined): void {
    if (this.payment.provider_id !== null || providerId === undefined) return;
    this.payment.provider_id = providerId;
    this.payment.updated_at = this.at;
    this.addEntry({ type: 'provider_id', provider_id: providerId });
  }

  /** Adds or replaces an operation's row, and returns the new one. An operation that becomes `pending` is due at once. */
  save(operation: Operation, fields: Partial<Operation> = {}): Operation {
    const index = this.operations.findIndex(({ id }) => id === operation.id);
    const saved = Object.assign({ ...(index < 0 ? operation : this.operations[index]) }, fields);
    if (saved.status !== 'pending') saved.due_at = null;
    else if (saved.due_at === null) {
      // The message of an earlier turn may be about to end, and would keep out another with its id.
      if (saved.provider !== null) saved.turn++;
      saved.provider = this.payment.provider;
      saved.due_at = this.at;
    }
    this.operations[index < 0 ? this.operations.length : index] = saved;
    return saved;
  }

  setStartedAt(operation: Operation, time: Date | null): void {
    this.save(operation, { started_at: time });
    if (operation.id === this.payment.id) this.payment.charge_started_at = time;
  }

  /** For any operation but the charge. `by` is the client that gave this status, if not the one that asked. */
  setOperationStatus(operation: Operation, status: OperationStatus, reason?: string, by?: string): Operation {
    const wasPaid =
      (this.operations.find(({ id }) => id === operation.id) ?? operation).status === 'succeeded';
    const saved = this.save(operation, { status, status_reason: reason ?? null, updated_at: this.at });
    const { id, kind, amount, operator } = saved;
    this.addEntry({
      type: 'operation',
      kind: kind as Exclude<typeof kind, 'charge'>,
      id,
      status,
      amount: amount ?? undefined,
      reason: reason ?? saved.reason ?? undefined,
      client: by ?? saved.client ?? undefined,
      operator: operator ?? undefined,
    });
    if (kind !== 'refund' || status === 'queued') return saved;
    if (wasPaid !== (status === 'succeeded')) {
      const difference = toTenThousandths(amount!) * (wasPaid ? -1n : 1n);
      this.payment.amount_refunded = fromTenThousandths(
        toTenThousandths(this.payment.amount_refunded) + difference,
      );
    }
    this.addEvent(`refund.${status}`, saved);
    return saved;
  }
}
