import { DataSource } from 'typeorm';
import {
  Commits,
  type Difference,
  KeptCommits,
  ProviderBooks,
  paymentsSchema,
  ProviderError,
  Reconciliation,
} from '#payments';
import {
  Clock,
  Database,
  dataSourceOptions,
  InvalidInputError,
  parsePeriod,
  queueConnection,
  RedisQueueClient,
  type Settings,
} from '#platform';
import { loadProviders, verifyAccount } from '#providers';
import { PAYMENTS_QUEUE, QUEUE_LAYOUT } from '#topology';
import { CommandError, EXIT, type OutputOptions, print } from '../terminal/output.js';
import { withProgress } from '../terminal/progress.js';
import { printable, table } from '../terminal/table.js';
import { settingsBesideUp } from '../up/shared-settings.js';

const TIMEOUT_MS = 10_000;

interface ReconcileOptions extends OutputOptions {
  from: string;
  to: string;
  timezone?: string;
  repair?: boolean;
  adopt?: boolean;
}

export async function reconcile(name: string, options: ReconcileOptions): Promise<void> {
  const period = periodOf(options);
  const settings = settingsBesideUp();
  const providers = await loadProviders(settings);
  const provider = providers.named(name.trim().toLowerCase());
  if (!provider) {
    const known = providers.all.map((each) => each.name).join(', ') || 'none';
    throw new CommandError(
      `No provider is named ${printable(name)}. The settings here give: ${known}.`,
      EXIT.usage,
    );
  }

  const dataSource = new DataSource(dataSourceOptions(settings, [paymentsSchema]));
  const database = new Database(dataSource, TIMEOUT_MS);
  const reconciliation = new Reconciliation(database, provider, period, {
    adopt: options.adopt,
  });
  const readBooks = (queue: RedisQueueClient): Promise<void> => {
    const clock = new Clock(queue, PAYMENTS_QUEUE);
    const books = new ProviderBooks(database, new Commits(database, new KeptCommits(queue), clock), clock);
    return books.read(provider, period, { signal: new AbortController().signal });
  };
  const { compared } = reconciliation;
  const counts = (): string => `${compared.charges} charges and ${compared.refunds} refunds`;
  try {
    await verifyAccount(database, provider, AbortSignal.timeout(TIMEOUT_MS));
    await withProgress(
      () => `Compared ${counts()}`,
      () => reconciliation.compare(),
    );
    const repaired =
      options.repair || options.adopt ? await repair(reconciliation, settings, readBooks) : undefined;
    const { differences, unreconciled } = reconciliation;
    print(
      options,
      { provider: provider.name, ...period, ...compared, repaired, differences, unreconciled },
      () => [
        ...(differences.length > 0 ? [differenceTable(differences), ''] : []),
        `Compared ${counts()} at ${provider.name}. Differences: ${differences.length}${repaired === undefined ? '' : `, after ${repaired} were repaired`}.`,
        ...advice(differences, options),
        ...(unreconciled ? [lossAdvice(unreconciled)] : []),
      ],
    );
    if (differences.length > 0) process.exitCode = EXIT.problem;
  } catch (error) {
    if (!(error instanceof ProviderError)) throw error;
    const cause = printable(error.details.message ?? error.reason);
    throw new CommandError(`${provider.name} did not give its list: ${cause}`, EXIT.unreachable);
  } finally {
    if (dataSource.isInitialized) await dataSource.destroy();
  }
}

function periodOf({ from, to, timezone }: ReconcileOptions): { from: Date; to: Date } {
  try {
    const { start, end } = parsePeriod({ from, to, tz: timezone });
    if (!start || !end || start >= end) throw new InvalidInputError('from must name a time before --to');
    return { from: start, to: end };
  } catch (error) {
    if (!(error instanceof InvalidInputError)) throw error;
    throw new CommandError(`--${error.message.replace(/^tz/, 'timezone')}.`, EXIT.usage);
  }
}

async function repair(
  reconciliation: Reconciliation,
  settings: Settings,
  readBooks: (queue: RedisQueueClient) => Promise<void>,
): Promise<number> {
  const queue = new RedisQueueClient(queueConnection(settings, QUEUE_LAYOUT));
  const describe = (): string => `Repairing; ${reconciliation.differences.length} differences are left`;
  try {
    const repaired = await withProgress(describe, () => reconciliation.repair(queue));
    await withProgress(
      () => 'Reading fees and payouts',
      () => readBooks(queue),
    );
    return repaired;
  } finally {
    await queue.close();
  }
}

function differenceTable(differences: Difference[]): string {
  const rows = differences.map(({ problem, kind, payment_id, provider_id, amount, currency, detail }) => [
    problem.replaceAll('_', ' '),
    kind,
    payment_id,
    provider_id,
    `${amount} ${currency}`,
    detail,
  ]);
  return table(['PROBLEM', 'KIND', 'PAYMENT', "PROVIDER'S ID", 'AMOUNT', 'DETAIL'], rows);
}

function advice(differences: Difference[], { repair, adopt }: ReconcileOptions): string[] {
  const repairable = differences.filter((difference) => difference.repairable).length;
  if (repairable === 0) return [];
  if (!repair && !adopt)
    return [`--repair would put ${repairable} of them right, by taking the provider's word.`];
  return [`${repairable} repairs are queued and not done. Is a processor running?`];
}

function lossAdvice({ from, to }: { from: Date; to: Date }): string {
  const flags = `--from ${from.toISOString()} --to ${to.toISOString()} --repair`;
  return `A suspect period is open, so each new charge and refund is looked up first. A processor closes it once the provider's list is complete, as does a run with ${flags}.`;
}
