import { Injectable } from '@nestjs/common';
import { escape } from 'mysql2';
import { Database, DependencyDownError, isDataError, isDuplicateKey, PermanentError } from '#platform';
import { idToBytes } from '../payment-id.js';
import { insertStatements, type NewPayment } from './insert-statements.js';
import type { Payment } from './payment.entity.js';
import { selectPayments } from './select-payments.js';

@Injectable()
export class PaymentStore {
  private lastInsert: Promise<unknown> = Promise.resolve();

  constructor(private readonly database: Database) {}

  /**
   * Stores those that are not stored yet, and returns them. Batches take turns, so that rows are numbered
   * in the order of acceptance, but each is written out as SQL while the one before is still in MySQL.
   */
  insert(payments: NewPayment[]): Promise<NewPayment[]> {
    const statements = insertStatements(payments);
    const inserted = this.lastInsert.then(() => this.insertNow(payments, statements));
    // An outage fails those in line as well, or each would wait out a time limit of its own.
    const turn = inserted.catch((error: unknown) => {
      if (error instanceof DependencyDownError && turn !== this.lastInsert) throw error;
    });
    this.lastInsert = turn;
    return inserted;
  }

  findAll(ids: readonly string[]): Promise<Payment[]> {
    return this.database.run((manager) =>
      selectPayments(manager, `WHERE id IN (${escape(ids.map(idToBytes))})`),
    );
  }

  /** A repeat is rare. A plain INSERT that succeeds has stored every row, which keeps the totals exact. */
  private async insertNow(payments: NewPayment[], statements: string[]): Promise<NewPayment[]> {
    if (payments.length === 0) return payments;
    try {
      await this.database.commit(statements);
      return payments;
    } catch (error) {
      const fresh = isDuplicateKey(error) ? await this.withoutRepeats(payments) : payments;
      if (fresh.length < payments.length) return this.insertNow(fresh, insertStatements(fresh));
      if (!isDataError(error)) throw error;
      throw new PermanentError(`MySQL refused the payment: ${(error as Error).message}`, { cause: error });
    }
  }

  private async withoutRepeats(payments: NewPayment[]): Promise<NewPayment[]> {
    const seen = new Set((await this.findAll(payments.map(({ id }) => id))).map(({ id }) => id));
    return payments.filter(({ id }) => !seen.has(id) && seen.add(id));
  }
}
