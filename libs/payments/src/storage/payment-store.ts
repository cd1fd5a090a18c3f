import { Injectable } from '@nestjs/common';
import { escape } from 'mysql2';
import { In } from 'typeorm';
import { Database, DependencyDownError, isDataError, PermanentError } from '#platform';
import { idDigits } from '../payment-id.js';
import { firstStatus } from '../transitions.js';
import { Payment } from './payment.entity.js';
import { breaksConstraint, commitAtOnce, isDuplicateKey, sqlTime } from './sql.js';
import { countIn, TotalsChange } from './totals-change.js';

const COLUMNS = [
  'id',
  'payment_date',
  'first_name',
  'last_name',
  'payment_mode',
  'payment_ref_no',
  'amount',
  'currency',
  'metadata',
  'provider',
  'payment_method',
  'status',
] as const satisfies (keyof Payment)[];

export interface NewPayment extends Pick<
  Payment,
  Exclude<(typeof COLUMNS)[number], 'payment_date' | 'status'>
> {
  amount: string;
  /** Milliseconds since 1970. */
  acceptedAt: number;
}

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
    return this.database.run((manager) => manager.findBy(Payment, { id: In(ids) }));
  }

  /** A repeat is rare. A plain INSERT that succeeds has stored every row, which keeps the totals exact. */
  private async insertNow(payments: NewPayment[], statements: string[]): Promise<NewPayment[]> {
    if (payments.length === 0) return payments;
    try {
      await commitAtOnce(this.database, statements);
      return payments;
    } catch (error) {
      const fresh = isDuplicateKey(error) ? await this.withoutRepeats(payments) : payments;
      if (fresh.length < payments.length) return this.insertNow(fresh, insertStatements(fresh));
      if (!isDataError(error) && !breaksConstraint(error)) throw error;
      throw new PermanentError(`MySQL refused the payment: ${(error as Error).message}`, { cause: error });
    }
  }

  private async withoutRepeats(payments: NewPayment[]): Promise<NewPayment[]> {
    const seen = new Set((await this.findAll(payments.map(({ id }) => id))).map(({ id }) => id));
    return payments.filter(({ id }) => !seen.has(id) && seen.add(id));
  }
}

function insertStatements(payments: NewPayment[]): string[] {
  const totals = new TotalsChange();
  let second = NaN;
  let time = '';
  let day = '';
  const rows = payments.map((payment) => {
    if (second !== Math.floor(payment.acceptedAt / 1000)) {
      second = Math.floor(payment.acceptedAt / 1000);
      time = sqlTime(new Date(second * 1000));
      day = time.slice(1, 11);
    }
    const status = firstStatus(payment.provider);
    countIn(totals.of(day, payment.currency, status), payment.amount);
    return (
      `(x'${idDigits(payment.id)}',${time},${escape(payment.first_name)},${escape(payment.last_name)},` +
      `${escape(payment.payment_mode)},${escape(payment.payment_ref_no)},${escape(payment.amount)},` +
      `${escape(payment.currency)},${escape(payment.metadata && JSON.stringify(payment.metadata))},` +
      `${escape(payment.provider)},${escape(payment.payment_method)},'${status}')`
    );
  });
  return [`INSERT INTO payments (${COLUMNS.join()}) VALUES ${rows.join()}`, ...totals.statements()];
}
