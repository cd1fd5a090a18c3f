/** What the client may conclude: it is stored, it may be, or it is not. */
export type Outcome = 'acknowledged' | 'unknown' | 'refused';

/** One request with all its retries, and the numbered samples that it carried. */
export interface Operation {
  first: number;
  count: number;
  /** Payments only: those before this place name a provider. */
  charged: number;
  /** Those are only authorized, and wait for a capture or a cancel. */
  manual?: boolean;
  outcome: Outcome;
  sentAt: number;
  /** How often it was sent. */
  attempts: number;
  acknowledgedAt?: number;
  ids?: string[];
}

/** A capture, a cancel or a refund, with all its retries. */
export interface Change {
  kind: 'capture' | 'cancel' | 'refund';
  payment: string;
  key: string;
  /** Absent for all that is left. */
  amount?: string;
  outcome: Outcome;
  /** How often it was sent. */
  attempts: number;
  /** A refund's, once it is acknowledged. */
  id?: string;
  /** The code of the last refusal. */
  refusal?: string;
}

export const REQUEST_KINDS = ['payment', 'batch', 'webhook', 'capture', 'cancel', 'refund'] as const;
export type RequestKind = (typeof REQUEST_KINDS)[number];

/** Everything that the clients sent and heard. */
export class History {
  /** By the sample's number. */
  readonly payments: Operation[] = [];
  readonly webhooks: Operation[] = [];
  readonly changes: Change[] = [];
  /** Answers that no outage excuses, such as a 500 or two ids for one key. */
  readonly wrongAnswers: string[] = [];
  /** Attempts by their status; 0 stands for no answer. */
  readonly statuses = new Map<number, number>();
  /** For each kind, when the latest request was sent that was accepted at its first attempt. */
  readonly acceptedAtOnce = new Map<RequestKind, number>();
  /** By payment id: whether the client was promised the erasure, or has only asked for it. */
  readonly erasures = new Map<string, 'asked' | 'promised'>();
  acknowledgedPayments = 0;

  begin(kind: 'payments' | 'webhooks', count = 1, charged = 0): Operation {
    const samples = this[kind];
    const operation: Operation = {
      first: samples.length,
      count,
      charged,
      outcome: 'unknown',
      sentAt: Date.now(),
      attempts: 0,
    };
    for (let place = 0; place < count; place++) samples.push(operation);
    return operation;
  }

  beginChange(kind: Change['kind'], payment: string, amount?: string): Change {
    const change: Change = {
      kind,
      payment,
      amount,
      key: `change-${this.changes.length}`,
      outcome: 'unknown',
      attempts: 0,
    };
    this.changes.push(change);
    return change;
  }

  acknowledgeChange(change: Change, id: string) {
    change.outcome = 'acknowledged';
    if (change.kind === 'refund' && (change.id ??= id) !== id)
      this.wrongAnswers.push(`the repeat of refund ${change.key} got another id`);
  }

  acknowledgePayments(operation: Operation, ids?: string[]) {
    if (operation.outcome !== 'acknowledged') {
      Object.assign(operation, { outcome: 'acknowledged', acknowledgedAt: Date.now(), ids });
      this.acknowledgedPayments += operation.count;
    } else if (String(ids) !== String(operation.ids)) {
      this.wrongAnswers.push(`the repeat of payment ${operation.first} got another id`);
    }
  }

  countStatus(status: number) {
    this.statuses.set(status, this.answersWith(status) + 1);
  }

  answersWith(status: number): number {
    return this.statuses.get(status) ?? 0;
  }
}
