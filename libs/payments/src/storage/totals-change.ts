import { randomInt } from 'node:crypto';
import { escape } from 'mysql2';
import type { StoredStatus } from '#topology';
import { toTenThousandths } from '../money.js';

/** A total is the sum of several rows, so that replicas seldom wait for each other's commits. */
const SLOT = randomInt(8);

interface Total {
  count: number;
  units: bigint;
}

/** What one transaction adds to `payment_totals`. */
export class TotalsChange {
  private readonly totals = new Map<string, Total>();

  /** The total of a day (`2027-01-31`), a currency and a status. */
  of(day: string, currency: string | null, status: StoredStatus): Total {
    const key = `'${day}', ${escape(currency ?? '')}, '${status}'`;
    let total = this.totals.get(key);
    if (!total) this.totals.set(key, (total = { count: 0, units: 0n }));
    return total;
  }

  /** Rows are sorted, so that two transactions lock them in the same order. */
  statements(): string[] {
    if (this.totals.size === 0) return [];
    const rows = [...this.totals].map(
      ([key, { count, units }]) => `(${key}, ${SLOT}, ${count}, ${units} * 0.0001)`,
    );
    return [
      `INSERT INTO payment_totals (day, currency, status, slot, payments, amount) VALUES ${rows.sort().join()}
       ON DUPLICATE KEY UPDATE payments = payments + VALUES(payments), amount = amount + VALUES(amount)`,
    ];
  }
}

export function countIn(total: Total, amount: string): void {
  total.count++;
  total.units += toTenThousandths(amount);
}

export function countOut(total: Total, amount: string): void {
  total.count--;
  total.units -= toTenThousandths(amount);
}
