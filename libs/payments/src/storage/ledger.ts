import { Injectable } from '@nestjs/common';
import { Database, DependencyDownError, isDuplicateKey } from '#platform';
import { PaymentActivity } from '../payment-activity.js';
import type { TimelineEntry } from '../timeline.js';
import { batched } from './batched.js';
import { type Change, changeStatements } from './change-statements.js';
import { PaymentStore } from './payment-store.js';
import type { Payment } from './payment.entity.js';

const MOST_TRIES = 10;

/** What to add to a payment's timeline. It is asked again if the payment has changed meanwhile. */
export type Decision = (current: Payment) => TimelineEntry[];

interface Request {
  payment: Payment;
  decide: Decision;
}

/**
 * The only way in which a stored payment changes. Each change is an entry on the timeline, numbered on from
 * the revision that its author saw. Two authors who saw the same revision collide on that key, the later
 * transaction is undone, and its author decides again. So a stale worker overwrites nothing.
 */
@Injectable()
export class Ledger {
  readonly read = batched((ids: readonly string[]) => this.readAll(ids));
  private readonly write = batched((requests: readonly Request[]) => this.recordAllOrEach(requests));

  constructor(
    private readonly database: Database,
    private readonly store: PaymentStore,
    private readonly activity: PaymentActivity,
  ) {}

  /** Resolves after the commit, to the payment as it then is. */
  record(payment: Payment, decide: Decision): Promise<Payment> {
    return this.write({ payment, decide });
  }

  private async readAll(ids: readonly string[]): Promise<(Payment | undefined)[]> {
    const found = new Map((await this.store.findAll(ids)).map((payment) => [payment.id, payment]));
    return ids.map((id) => found.get(id));
  }

  /** A change that MySQL refuses must not use up the attempts of those that shared its transaction. */
  private async recordAllOrEach(requests: readonly Request[]): Promise<(Payment | Error)[]> {
    try {
      return await this.recordAll(requests);
    } catch (error) {
      if (requests.length === 1 || error instanceof DependencyDownError)
        return requests.map(() => error as Error);
      return (await Promise.all(requests.map((request) => this.recordAllOrEach([request])))).flat();
    }
  }

  private async recordAll(requests: readonly Request[]): Promise<Payment[]> {
    let known = requests.map(({ payment }) => payment);
    for (let tries = 1; ; tries++) {
      const now = new Date();
      const changes = decideAll(known, requests, now);
      const changed = [...changes.values()].filter(({ entries }) => entries.length > 0);
      try {
        if (changed.length > 0) await this.database.commit(changeStatements(changed, now));
      } catch (error) {
        if (!isDuplicateKey(error)) throw error;
        if (tries === MOST_TRIES)
          throw new DependencyDownError('The payments keep changing', { cause: error });
        known = await this.store.findAll([...changes.keys()]);
        continue;
      }
      for (const { after, entries } of changed) this.activity.recorded(after.id, entries);
      return requests.map(({ payment }) => changes.get(payment.id)!.after);
    }
  }
}

function decideAll(known: Payment[], requests: readonly Request[], now: Date): Map<string, Change> {
  const changes = new Map<string, Change>();
  for (const payment of known.toSorted((a, b) => a.revision - b.revision)) {
    changes.set(payment.id, { before: payment, after: { ...payment }, entries: [] });
  }
  for (const { payment, decide } of requests) {
    const change = changes.get(payment.id)!;
    for (const entry of decide(change.after)) {
      change.entries.push(entry);
      apply(change.after, entry, now);
    }
  }
  return changes;
}

function apply(payment: Payment, entry: TimelineEntry, now: Date): void {
  payment.revision++;
  if (entry.type === 'charge_started') payment.charge_started_at ??= now;
  if (entry.type === 'provider_id') payment.provider_id = entry.provider_id;
  if (entry.type === 'status') {
    payment.status = entry.status;
    payment.status_reason = entry.reason ?? null;
  }
}
