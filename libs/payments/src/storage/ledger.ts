import { Injectable } from '@nestjs/common';
import { escape } from 'mysql2';
import { Database, DependencyDownError } from '#platform';
import { PaymentActivity } from '../payment-activity.js';
import type { TimelineEntry } from '../timeline.js';
import { Batcher } from './batcher.js';
import { PaymentStore } from './payment-store.js';
import type { Payment } from './payment.entity.js';
import { commitAtOnce, isDuplicateKey, sqlTime } from './sql.js';
import { countIn, countOut, TotalsChange } from './totals-change.js';

const MOST_TRIES = 10;

/** What to add to a payment's timeline. It is asked again if the payment has changed meanwhile. */
export type Decision = (current: Payment) => TimelineEntry[];

interface Request {
  payment: Payment;
  decide: Decision;
}

interface Change {
  before: Payment;
  after: Payment;
  entries: TimelineEntry[];
}

/**
 * The only way in which a stored payment changes. Each change is an entry on the timeline, numbered on from
 * the revision that its author saw. Two authors who saw the same revision collide on that key, the later
 * transaction is undone, and its author decides again. So a stale worker overwrites nothing.
 */
@Injectable()
export class Ledger {
  private readonly reads = new Batcher((ids: string[]) => this.readAll(ids));
  private readonly writes = new Batcher((requests: Request[]) => this.recordAll(requests));

  constructor(
    private readonly database: Database,
    private readonly store: PaymentStore,
    private readonly activity: PaymentActivity,
  ) {}

  read(id: string): Promise<Payment | undefined> {
    return this.reads.run(id);
  }

  /** Resolves after the commit, to the payment as it then is. */
  record(payment: Payment, decide: Decision): Promise<Payment> {
    return this.writes.run({ payment, decide });
  }

  private async readAll(ids: string[]): Promise<(Payment | undefined)[]> {
    const found = new Map((await this.store.findAll(ids)).map((payment) => [payment.id, payment]));
    return ids.map((id) => found.get(id));
  }

  private async recordAll(requests: Request[]): Promise<Payment[]> {
    let known = requests.map(({ payment }) => payment);
    for (let tries = 1; ; tries++) {
      const now = new Date();
      const changes = decideAll(known, requests, now);
      const changed = [...changes.values()].filter(({ entries }) => entries.length > 0);
      try {
        if (changed.length > 0) await commitAtOnce(this.database, statements(changed, now));
      } catch (error) {
        if (!isDuplicateKey(error)) throw error;
        if (tries === MOST_TRIES)
          throw new DependencyDownError('The payments keep changing', { cause: error });
        known = await this.store.findAll([...changes.keys()]);
        continue;
      }
      for (const { before, after } of changed) if (after.status !== before.status) this.activity.moved(after);
      return requests.map(({ payment }) => changes.get(payment.id)!.after);
    }
  }
}

function decideAll(known: Payment[], requests: Request[], now: Date): Map<string, Change> {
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

function statements(changes: Change[], now: Date): string[] {
  changes.sort((a, b) => Number(a.before.payment_id) - Number(b.before.payment_id));
  const time = sqlTime(now);
  const rows = changes.flatMap(({ before, entries }) =>
    entries.map(
      (entry, index) =>
        `(${before.payment_id},${before.revision + index + 1},${time},${escape(JSON.stringify(entry))})`,
    ),
  );
  return [
    `INSERT INTO payment_events (payment_id, revision, happened_at, entry) VALUES ${rows.join()}`,
    update(changes),
    ...totals(changes).statements(),
  ];
}

function update(changes: Change[]): string {
  // Payments that get the same value share a branch, which keeps the statement short.
  function assignment<Column extends keyof Payment>(
    column: Column,
    toSql: (value: Payment[Column]) => string = escape,
  ): string[] {
    const idsByValue = new Map<Payment[Column], string[]>();
    for (const { before, after } of changes) {
      if (after[column] === before[column]) continue;
      const ids = idsByValue.get(after[column]);
      if (ids) ids.push(after.payment_id);
      else idsByValue.set(after[column], [after.payment_id]);
    }
    const branches = [...idsByValue].map(
      ([value, ids]) => `WHEN payment_id IN (${ids.join()}) THEN ${toSql(value)}`,
    );
    return branches.length > 0 ? [`${column} = CASE ${branches.join(' ')} ELSE ${column} END`] : [];
  }

  const assignments = [
    ...assignment('revision'),
    ...assignment('status'),
    ...assignment('status_reason'),
    ...assignment('provider_id'),
    ...assignment('charge_started_at', sqlTime),
  ];
  const ids = changes.map(({ after }) => after.payment_id);
  return `UPDATE payments FORCE INDEX (PRIMARY) SET ${assignments.join()} WHERE payment_id IN (${ids.join()})`;
}

function totals(changes: Change[]): TotalsChange {
  const change = new TotalsChange();
  for (const { before, after } of changes) {
    if (after.status === before.status) continue;
    const day = after.payment_date!.toISOString().slice(0, 10);
    countOut(change.of(day, after.currency, before.status), after.amount!);
    countIn(change.of(day, after.currency, after.status), after.amount!);
  }
  return change;
}
