import { escape } from 'mysql2';
import type { Database } from '#platform';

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

export function sqlTime(time: Date | null): string {
  return escape(time && time.toISOString().slice(0, -1).replace('T', ' '));
}
