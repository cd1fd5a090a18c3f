import type { QueryRunner } from 'typeorm';
import { PaybeltError } from '../errors.js';

const UNLIMITED = '18446744073709551615';
const READ_COMMITTED = 'READ-COMMITTED';

/**
 * A server's own defaults, or its `init_connect`, can change what a statement means. These are the session
 * variables that do, each with our value as `SHOW VARIABLES` spells it.
 */
const PINNED = {
  // With CHAIN a COMMIT opens the next transaction, and what is written after it is never committed.
  completion_type: 'NO_CHAIN',
  autocommit: 'ON',
  sql_mode: 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION',
  unique_checks: 'ON',
  foreign_key_checks: 'ON',
  time_zone: '+00:00',
  // The event log relies on consecutive numbers for the rows of one INSERT.
  auto_increment_increment: '1',
  // An offset above the increment is ignored. With an offset of 1, MariaDB would skip the number 2 if the storage probe
  // inserted its negative number after a table's first row.
  auto_increment_offset: '65535',
  // These would cut results short or change them, with no error.
  sql_select_limit: UNLIMITED,
  group_concat_max_len: '1048576',
  max_sort_length: '1024',
  sql_auto_is_null: 'OFF',
  div_precision_increment: '4',
  lc_time_names: 'en_US',
  // These would refuse or end statements that are in order. Each call has a time limit of its own.
  sql_safe_updates: 'OFF',
  max_join_size: UNLIMITED,
  sql_big_selects: 'ON',
  innodb_lock_wait_timeout: '50',
  default_storage_engine: 'InnoDB',
};

/** What is read beside the pinned variables. No server has them all. */
const ALSO_READ = [
  'max_allowed_packet',
  'transaction_isolation',
  'tx_isolation',
  'wsrep_on',
  'wsrep_auto_increment_control',
];

/** Sets the session's variables and reads them back, since a server can ignore one without an error. */
export async function pinSessionSettings(
  runner: QueryRunner,
  leaseSeconds: number,
): Promise<Record<string, string>> {
  const wanted = Object.entries({ ...PINNED, wait_timeout: String(leaseSeconds) });
  const assignments = wanted.map(
    ([name, value]) => `${name} = ${/^\d+$/.test(value) ? value : `'${value}'`}`,
  );
  // With skip-character-set-client-handshake the server ignores the character set that we asked for at login.
  await runner.query('SET NAMES utf8mb4 COLLATE utf8mb4_general_ci');
  await runner.query(`SET ${assignments.join()}, timestamp = DEFAULT
    /*!80000 , max_execution_time = 0 */
    /*M!100300 , max_statement_time = 0, system_versioning_asof = DEFAULT */`);
  // Under REPEATABLE READ, gap locks make overlapping multi-row inserts deadlock on MySQL.
  await runner.query('SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED');
  await runner.query('ROLLBACK');

  const names = [...wanted.map(([name]) => name), ...ALSO_READ].map((name) => `'${name}'`);
  const show = `SHOW VARIABLES WHERE Variable_name IN (${names.join()})`;
  const rows = (await runner.query(show)) as { Variable_name: string; Value: string }[];
  const actual = Object.fromEntries(rows.map((row) => [row.Variable_name, row.Value]));
  const problem = settingsProblem(actual, wanted);
  if (problem) throw new PaybeltError(problem);
  return actual;
}

function settingsProblem(actual: Record<string, string>, wanted: [string, string][]): string | undefined {
  // Galera overrides auto_increment_increment with the number of its nodes, also in sessions that are already open.
  if (actual.wsrep_on === 'ON' && actual.wsrep_auto_increment_control === 'ON') {
    return 'on Galera, set wsrep_auto_increment_control = OFF and let Paybelt write to one node';
  }
  const isolation = actual.transaction_isolation ?? actual.tx_isolation;
  if (isolation !== READ_COMMITTED)
    return `its isolation level stays ${isolation}, and has to be ${READ_COMMITTED}`;
  const ignored = wanted.find(([name, value]) => actual[name] !== value);
  return ignored && `its ${ignored[0]} stays ${actual[ignored[0]]}, and has to be ${ignored[1]}`;
}
