const UNLIMITED = '18446744073709551615';

/**
 * A server's own defaults, or its `init_connect`, can change what a statement means. These statements pin every
 * session variable that does, on MySQL and on MariaDB.
 */
export const SESSION_SETTINGS = [
  // With skip-character-set-client-handshake the server ignores the character set that we asked for at login.
  'SET NAMES utf8mb4 COLLATE utf8mb4_general_ci',
  `SET ${[
    // With CHAIN a COMMIT opens the next transaction, and what is written after it is never committed.
    `completion_type = 'NO_CHAIN'`,
    'autocommit = 1',
    `sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'`,
    'unique_checks = 1',
    'foreign_key_checks = 1',
    `time_zone = '+00:00'`,
    'timestamp = DEFAULT',
    // The event log relies on consecutive numbers for the rows of one INSERT.
    'auto_increment_increment = 1',
    'auto_increment_offset = 1',
    // These would cut results short or change them, with no error.
    `sql_select_limit = ${UNLIMITED}`,
    'group_concat_max_len = 1048576',
    'max_sort_length = 1024',
    'sql_auto_is_null = 0',
    'div_precision_increment = 4',
    `lc_time_names = 'en_US'`,
    // These would refuse or end statements that are in order. Each call has a time limit of its own.
    'sql_safe_updates = 0',
    `max_join_size = ${UNLIMITED}`,
    'sql_big_selects = 1',
    'innodb_lock_wait_timeout = 50',
    'wait_timeout = 28800',
    `default_storage_engine = 'InnoDB'`,
  ].join(', ')}
   /*!80000 , max_execution_time = 0 */
   /*M!100300 , max_statement_time = 0, system_versioning_asof = DEFAULT */`,
  // Under REPEATABLE READ, gap locks make overlapping multi-row inserts deadlock on MySQL.
  'SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED',
  'ROLLBACK',
];
