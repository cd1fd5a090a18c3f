import { sqlValue } from '#platform';
import { fromTenThousandths } from '../model/money.js';
import { addToSumsSql, SPANS, type SumsTable } from './sums-table.js';

export interface Addition {
  /** The start of a quarter hour in seconds since 1970, or SQL that gives it. */
  moment: number | string;
  /** A value for each of the table's groups. */
  group: (string | null | undefined)[];
  count: number;
  /** In ten-thousandths. */
  amounts: bigint[];
}

/** What one transaction adds to a table of sums. */
export class SumsChange {
  private readonly quarterHours = new Map<string, Addition>();

  constructor(private readonly table: SumsTable) {}

  add(addition: Addition): void {
    merge(this.quarterHours, `${addition.moment}\n${addition.group.join('\n')}`, addition);
  }

  /** They lock rows that every processor needs, so they belong at the end of their transaction. */
  statements(): string[] {
    const periods = new Map<string, Addition>();
    for (const addition of this.quarterHours.values()) {
      const { moment, group, count, amounts } = addition;
      if (count === 0 && amounts.every((amount) => amount === 0n)) continue;
      const groupSql = sqlValue(group.map((value) => value ?? ''));
      for (const span of SPANS) {
        const period = typeof moment === 'number' ? Math.floor(moment / span) : `FLOOR(${moment} / ${span})`;
        merge(periods, `${span},${period},${groupSql}`, addition);
      }
    }
    if (periods.size === 0) return [];
    const rows = [...periods].map(
      ([key, { count, amounts }]) => `(${key},${count},${amounts.map(fromTenThousandths).join()})`,
    );
    // The rows are sorted so that two transactions lock them in the same order.
    return [addToSumsSql(this.table, `VALUES ${rows.sort().join()}`)];
  }
}

function merge(additions: Map<string, Addition>, key: string, addition: Addition): void {
  const sum = additions.get(key);
  if (!sum) return void additions.set(key, { ...addition, amounts: [...addition.amounts] });
  sum.count += addition.count;
  addition.amounts.forEach((amount, index) => (sum.amounts[index] += amount));
}
