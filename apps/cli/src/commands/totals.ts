import { DataSource } from 'typeorm';
import { paymentsSchema, TotalsCheck } from '#payments';
import { Database, dataSourceOptions } from '#platform';
import { EXIT, type OutputOptions, print } from '../terminal/output.js';
import { withProgress } from '../terminal/progress.js';
import { table } from '../terminal/table.js';
import { settingsBesideUp } from '../up/shared-settings.js';

const TIMEOUT_MS = 10_000;

interface TotalsDifference {
  day: string;
  currency: string | null;
  status: string;
  count: number;
  amount: string;
  refunded: string;
}

export async function totals(options: OutputOptions & { rebuild?: boolean }): Promise<void> {
  const dataSource = new DataSource(dataSourceOptions(settingsBesideUp(), [paymentsSchema]));
  const check = new TotalsCheck(new Database(dataSource, TIMEOUT_MS));
  try {
    const rows = await withProgress(
      () => 'Comparing the totals with the payments',
      () => check.differences(),
    );
    const differences = rows.map(({ day, currency, status, payments, amount, refunded }) => ({
      day,
      currency: currency || null,
      status,
      count: Number(payments),
      amount,
      refunded,
    }));
    const rebuilt = options.rebuild === true && differences.length > 0;
    if (rebuilt) {
      await withProgress(
        () => 'Rebuilding the totals',
        () => check.rebuild(),
      );
    }
    print(options, { differences, rebuilt }, () => describe(differences, rebuilt));
    if (differences.length > 0 && !rebuilt) process.exitCode = EXIT.problem;
  } finally {
    if (dataSource.isInitialized) await dataSource.destroy();
  }
}

function describe(differences: TotalsDifference[], rebuilt: boolean): string[] {
  if (differences.length === 0) return ['The totals agree with the payments.'];
  const rows = differences.map(({ day, currency, status, count, amount, refunded }) => [
    day,
    currency,
    status,
    String(count),
    amount,
    refunded,
  ]);
  return [
    'The rows exceed the totals by this much. Zeros mean that a time of day or a mode differs.',
    table(['DAY (UTC)', 'CURRENCY', 'STATUS', 'COUNT', 'AMOUNT', 'REFUNDED'], rows),
    rebuilt ? 'The totals are rebuilt.' : 'Correct them with `paybelt totals --rebuild`.',
  ];
}
