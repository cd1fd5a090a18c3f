import { escape } from 'mysql2';
import type { Database } from '#platform';

const MYSQL_CHECK_VIOLATED = 3819;

/**
 * Sends a whole transaction in one round trip. The server then never waits for us while it holds locks,
 * so a processor that freezes blocks no other.
 */
export async function commitAtOnce(database: Database, statements: string[]): Promise<void> {
  await database.query(`START TRANSACTION; ${statements.join('; ')}; COMMIT`);
}

export function isDuplicateKey(error: unknown): boolean {
  return (error as { code?: string }).code === 'ER_DUP_ENTRY';
}

/** An adopted table may bring constraints of its own. */
export function breaksConstraint(error: unknown): boolean {
  const { sqlState, errno } = error as { sqlState?: string; errno?: number };
  return sqlState === '23000' || errno === MYSQL_CHECK_VIOLATED;
}

export function sqlTime(time: Date | null): string {
  return escape(time, true, 'Z');
}
