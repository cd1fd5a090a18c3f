import { DataSource } from 'typeorm';
import { MOVEMENT_SUMS, PAYMENT_TOTALS, paymentsSchema, TotalsCheck } from '#payments';
import { Database, dataSourceOptions } from '#platform';
import { EXIT, type OutputOptions, print } from '../terminal/output.js';
import { withProgress } from '../terminal/progress.js';
import { table } from '../terminal/table.js';
import { settingsBesideUp } from '../up/shared-settings.js';

const TIMEOUT_MS = 10_000;

type Difference = Record<string, string | number | null>;

export async function totals(options: OutputOptions & { rebuild?: boolean }): Promise<void> {
  const dataSource = new DataSource(dataSourceOptions(settingsBesideUp(), [paymentsSchema]));
  const database = new Database(dataSource, TIMEOUT_MS);
  const compare = async (check: TotalsCheck): Promise<Difference[]> => {
    const differences = await withProgress(
      () => 'Comparing the totals with the payments',
      () => check.differences(),
    );
    if (options.rebuild && differences.length > 0) {
      await withProgress(
        () => 'Rebuilding the totals',
        () => check.rebuild(),
      );
    }
    return differences;
  };
  try {
    const differences = await compare(new TotalsCheck(database, PAYMENT_TOTALS));
    const movement_differences = await compare(new TotalsCheck(database, MOVEMENT_SUMS));
    const wrong = [differences, movement_differences].filter(({ length }) => length > 0);
    const rebuilt = options.rebuild === true && wrong.length > 0;
    print(options, { differences, movement_differences, rebuilt }, () => describe(wrong, rebuilt));
    if (wrong.length > 0 && !rebuilt) process.exitCode = EXIT.problem;
  } finally {
    if (dataSource.isInitialized) await dataSource.destroy();
  }
}

function describe(wrong: Difference[][], rebuilt: boolean): string[] {
  if (wrong.length === 0) return ['The totals agree with the payments.'];
  return [
    'The rows exceed the totals of these UTC days by this much. Zeros mean that a time of day or a mode differs.',
    ...wrong.map((differences) =>
      table(
        Object.keys(differences[0]).map((name) => name.toUpperCase()),
        differences.map((difference) => Object.values(difference).map((value) => String(value ?? ''))),
      ),
    ),
    rebuilt ? 'The totals are rebuilt.' : 'Correct them with `paybelt totals --rebuild`.',
  ];
}
