import type { ObjectLiteral } from 'typeorm';
import type { StoredStatus } from '#topology';
import { HAS_DATE, toDateText } from '../model/payment-sql.js';
import type { Condition } from './conditions.js';

/** Which payments a list holds. */
export interface Selection {
  statuses: readonly StoredStatus[];
  /** From `start` up to, but not including, `end`. */
  start?: Date;
  end?: Date;
  /** A payment meets all conditions of at least one of these. Without them, every payment does. */
  alternatives?: Condition[][];
}

/** A place in the order of all lists, which is by date and then by row, newest first. */
export interface Position {
  payment_id: string;
  /** Its `DATE_TEXT`. */
  date: string;
}

export function newestFirst(a: Position, b: Position): number {
  if (a.date !== b.date) return a.date < b.date ? 1 : -1;
  return BigInt(a.payment_id) < BigInt(b.payment_id) ? 1 : -1;
}

/** Gives values names of their own, as TypeORM's query builder needs. */
export class NamedParameters {
  readonly values: ObjectLiteral = {};
  private count = 0;

  add(value: unknown): string {
    this.values[`value${++this.count}`] = value;
    return `:value${this.count}`;
  }

  allOf(conditions: Condition[]): string {
    const bound = conditions.map(({ sql, values }) => {
      let next = 0;
      return sql.replaceAll('?', () => this.add(values[next++]));
    });
    return `(${bound.join(' AND ')})`;
  }
}

/** The SQL for a selection's period, and for coming after a position. Its values are all our own or MySQL's. */
export function rangeSql({ start, end }: Selection, after?: Position): string {
  const conditions = ['TRUE'];
  if (start) conditions.push(`payment_date >= '${toDateText(start)}'`);
  if (end) conditions.push(`payment_date < '${toDateText(end)}'`);
  if (start || end) conditions.push(HAS_DATE);
  if (after?.date === '') conditions.push(`payment_date IS NULL AND payment_id < ${after.payment_id}`);
  else if (after) {
    const inSameSecond = `payment_date = '${after.date}' AND payment_id < ${after.payment_id}`;
    conditions.push(`(${inSameSecond} OR payment_date < '${after.date}' OR payment_date IS NULL)`);
  }
  return conditions.join(' AND ');
}
