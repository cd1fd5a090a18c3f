import { DataSource } from 'typeorm';
import {
  dataSourceOptions,
  MIGRATIONS_TABLE,
  mysqlOptions,
  refusalOf,
  type Settings,
  storageProblem,
} from '#platform';
import { hasSources, REQUIRED_PACKET_BYTES } from '#webhooks';
import { SCHEMAS } from '../commands/migrate.js';
import { type Finding, findingsOf } from './finding.js';

const QUERY_TIMEOUT_MS = 5000;

interface Facts {
  variables: Record<string, string>;
  notInnodb: string[];
  pendingMigrations: number;
  /** Why a payment would not be stored now. */
  refusal?: string;
}

export async function checkMysql(settings: Settings): Promise<Finding[]> {
  const { host, port, socketPath } = mysqlOptions(settings.required('DATABASE_URL'));
  const address = socketPath ?? `${host}:${port}`;
  const dataSource = new DataSource(dataSourceOptions(settings, SCHEMAS));
  dataSource.setOptions({ enableQueryTimeout: true, maxQueryExecutionTime: QUERY_TIMEOUT_MS });
  await dataSource.initialize().catch((cause: NodeJS.ErrnoException) => {
    const isMissing = cause.code === 'ER_BAD_DB_ERROR';
    throw new Error(
      isMissing
        ? 'the database is missing: run `paybelt migrate`'
        : (refusalOf(cause) ?? `cannot reach MySQL at ${address} (${cause.code})`),
      { cause },
    );
  });
  const facts = await readFacts(dataSource).finally(() => dataSource.destroy());
  return judge(`MySQL ${address}`, facts, hasSources(settings.env));
}

/** TypeORM's own list of pending migrations would create its table, and the doctor changes nothing. */
async function readFacts(dataSource: DataSource): Promise<Facts> {
  const variables =
    await dataSource.query<{ Variable_name: string; Value: string }[]>('SHOW GLOBAL VARIABLES');
  const tables = await dataSource.query<{ name: string; engine: string }[]>(
    'SELECT table_name AS name, engine AS engine FROM information_schema.tables WHERE table_schema = DATABASE()',
  );
  const ours = dataSource.entityMetadatas.map(({ tableName }) => tableName);
  const applied = tables.some(({ name }) => name === MIGRATIONS_TABLE)
    ? await dataSource.query<{ name: string }[]>(`SELECT name FROM ${MIGRATIONS_TABLE}`)
    : [];
  const notInnodb = tables.flatMap(({ name, engine }) =>
    ours.includes(name) && engine !== 'InnoDB' ? name : [],
  );
  const pendingMigrations = dataSource.migrations.filter(
    (migration) => !applied.some(({ name }) => name === (migration.name ?? migration.constructor.name)),
  ).length;
  return {
    variables: Object.fromEntries(variables.map((row) => [row.Variable_name, row.Value])),
    notInnodb,
    pendingMigrations,
    // The probe relies on a rollback, which only InnoDB has.
    refusal: pendingMigrations > 0 || notInnodb.length > 0 ? undefined : await storageProblem(dataSource),
  };
}

function judge(
  server: string,
  { variables, notInnodb, pendingMigrations, refusal }: Facts,
  webhooks: boolean,
): Finding[] {
  // The first value is the one to recommend; any of them will do.
  const expect = (name: string, ...safe: string[]): string | false =>
    !safe.includes(variables[name]) && `set "${name} = ${safe[0]}" (it is ${variables[name]})`;
  const packet = Number(variables.max_allowed_packet);
  const failures = [
    // MariaDB's 3 flushes once more than 1 does.
    expect('innodb_flush_log_at_trx_commit', '1', '3'),
    variables.log_bin === 'ON' && expect('sync_binlog', '1'),
    expect('read_only', 'OFF'),
    refusal !== undefined && `a payment would not be stored: ${refusal}`,
    webhooks &&
      packet < REQUIRED_PACKET_BYTES &&
      `set "max_allowed_packet = ${REQUIRED_PACKET_BYTES / 2 ** 20}M" or more, for webhooks (it is ${packet})`,
    ...notInnodb.map((table) => `run "ALTER TABLE ${table} ENGINE = InnoDB" (it has no transactions)`),
    pendingMigrations > 0 && `run \`paybelt migrate\` (migrations pending: ${pendingMigrations})`,
  ];
  const warnings = [expect('innodb_doublewrite', 'ON', 'DETECT_AND_RECOVER', 'fast')];
  return findingsOf(server, { failures, warnings }, `${variables.version} is durable; the schema is current`);
}
