import { paymentsSchema } from '#payments';
import { loadSettings, migrate as runMigrations, type Settings } from '#platform';
import { webhooksSchema } from '#webhooks';
import { type OutputOptions, print } from '../terminal/output.js';
import { withProgress } from '../terminal/progress.js';

export const SCHEMAS = [paymentsSchema, webhooksSchema];

/** Gives the names of the migrations that it ran. */
export function migrateSchema(settings: Settings): Promise<string[]> {
  let step = 'Connecting';
  return withProgress(
    () => `Migrating the database: ${step}`,
    () => runMigrations(settings, SCHEMAS, (text) => (step = text)),
  );
}

export async function migrate(options: OutputOptions): Promise<void> {
  const applied = await migrateSchema(loadSettings());
  print(options, { applied }, () => [
    ...applied.map((name) => `Applied ${name}`),
    'The schema is up to date.',
  ]);
}
