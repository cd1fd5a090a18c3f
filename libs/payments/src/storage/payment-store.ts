import { Injectable } from '@nestjs/common';
import type { EntityManager } from 'typeorm';
import {
  Database,
  DependencyDownError,
  insertSql,
  isDataError,
  isDuplicateKey,
  isTooLarge,
  PermanentError,
} from '#platform';
import { EventLog } from '../events/event-log.js';
import { splitId } from '../model/payment-id.js';
import { Commits } from './commits/commits.js';
import { readKeys } from './key-owners.js';
import { asRejected, type NewPayment } from '../model/new-payment.js';
import { FIRST_PAYMENT_ID, PaymentHooks, paymentIdSql } from '../model/payment-hooks.js';
import { Payment } from '../model/payment.entity.js';
import { selectPayments } from '../model/select-payments.js';

/** A payment that was given twice in one call is listed once. */
export interface InsertResult {
  /** The payments that got a row now, and whose key names them. */
  stored: NewPayment[];
  /** Those that had such a row already. */
  repeated: NewPayment[];
  /** Those whose key names another payment. They have a row with the status `rejected`. */
  rejected: NewPayment[];
}

@Injectable()
export class PaymentStore {
  private lastInsert: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly database: Database,
    private readonly commits: Commits,
    private readonly hooks: PaymentHooks,
    private readonly eventLog: EventLog,
  ) {}

  /**
   * Stores the payments that are not stored yet. Batches run one after another, so that rows are numbered in
   * the order of acceptance, but each is written out as SQL and copied to Redis while the one before is in MySQL.
   */
  async insert(payments: NewPayment[]): Promise<InsertResult> {
    if (payments.length === 0) return { stored: [], repeated: [], rejected: [] };
    const inserted = this.insertAfter(this.lastInsert, payments);
    // An outage also fails the batches that wait, or each would wait out a time limit of its own.
    const finished = inserted.catch((error: unknown) => {
      if (error instanceof DependencyDownError && finished !== this.lastInsert) throw error;
    });
    this.lastInsert = finished;
    // The next batch may fail before it has begun to wait for this one.
    finished.catch(() => undefined);

    const result = await inserted;
    this.eventLog.announce(payments.map(({ id }) => id));
    const accepted = result.repeated.length > 0 ? [...result.stored, ...result.repeated] : result.stored;
    for (const hook of this.hooks.all) await hook.afterCommit?.(accepted);
    return result;
  }

  /** Taken keys are rare, so they are looked for only once MySQL has refused the plain INSERT. */
  private async insertAfter(
    turn: Promise<unknown> | undefined,
    payments: NewPayment[],
  ): Promise<InsertResult> {
    const known: Omit<InsertResult, 'stored'> = { repeated: [], rejected: [] };
    let rows = payments;
    while (rows.length > 0) {
      try {
        await this.commit(rows, turn);
        break;
      } catch (error) {
        const tried = rows;
        if (isTooLarge(error) && tried.length > 1) return this.insertHalves(tried, known);
        rows = isDuplicateKey(error) ? await this.resolveTakenKeys(tried, known) : tried;
        if (rows.length === tried.length && rows.every((row, index) => row === tried[index])) {
          if (!isDataError(error)) throw error;
          throw new PermanentError(`MySQL refused the payment: ${(error as Error).message}`, {
            cause: error,
          });
        }
      }
    }
    return {
      stored: rows.filter((row) => !isRejected(row)),
      repeated: known.repeated,
      rejected: [...known.rejected, ...rows.filter(isRejected)],
    };
  }

  private async insertHalves(rows: NewPayment[], known: Omit<InsertResult, 'stored'>): Promise<InsertResult> {
    const middle = Math.ceil(rows.length / 2);
    const first = await this.insertAfter(undefined, rows.slice(0, middle));
    const second = await this.insertAfter(undefined, rows.slice(middle));
    return {
      stored: [...first.stored, ...second.stored],
      repeated: [...known.repeated, ...first.repeated, ...second.repeated],
      rejected: [...known.rejected, ...first.rejected, ...second.rejected],
    };
  }

  /** Gives the rows that are still to be inserted, and moves those that are stored already to `known`. */
  private async resolveTakenKeys(
    payments: NewPayment[],
    known: Omit<InsertResult, 'stored'>,
  ): Promise<NewPayment[]> {
    const keyHashes = payments.map(({ id }) => splitId(id).keyHash);
    const { owners, accepted, repaired, rejected } = await this.commits.read(() =>
      this.database.run((manager) => readKeys(manager, keyHashes)),
    );
    const rows: NewPayment[] = [];
    const seen = new Set<string>();
    for (const [index, payment] of payments.entries()) {
      if (accepted.has(payment.id) || repaired.has(payment.id)) known.repeated.push(payment);
      else if (rejected.has(payment.id)) known.rejected.push(asRejected(payment));
      else if (seen.has(payment.id)) continue;
      else if (payment.key_conflict) rows.push(payment);
      else if (owners.has(keyHashes[index])) rows.push(asRejected(payment));
      else {
        rows.push(payment);
        owners.set(keyHashes[index], payment.id);
      }
      seen.add(payment.id);
    }
    return rows;
  }

  private commit(rows: NewPayment[], after?: Promise<unknown>): Promise<void> {
    const hooks = this.hooks.all;
    const insert = [insertSql<Payment>(Payment, rows), `SET ${FIRST_PAYMENT_ID} = LAST_INSERT_ID()`];
    // These lock rows that all transactions share, so they come last.
    const closing = hooks.flatMap((hook) => hook.statements?.(rows) ?? []);
    const commit = { ...this.eventLog.entryForNewPayments(rows), firstRow: FIRST_PAYMENT_ID, after };
    const writers = hooks.filter((hook) => hook.write);
    if (writers.length === 0) return this.commits.commit({ ...commit, statements: [...insert, ...closing] });

    const work = async (manager: EntityManager): Promise<void> => {
      await manager.query(insert.join('; '));
      const range = `BETWEEN ${FIRST_PAYMENT_ID} AND ${paymentIdSql(rows.length - 1)}`;
      const stored = await selectPayments(manager, `WHERE payment_id ${range} AND status <> 'rejected'`);
      if (stored.length > 0) for (const hook of writers) await hook.write!(manager, stored);
    };
    return this.commits.commit({ ...commit, work, statements: closing });
  }
}

function isRejected(payment: NewPayment): boolean {
  return payment.status === 'rejected';
}
