import { paymentsSchema } from '#payments';
import { migrate as runMigrations, type PaybeltOptions, settingsFor } from '#platform';
import { webhooksSchema } from '#webhooks';

/** Does what `paybelt migrate` does, with the migrations of `options.schemas` too. Resolves to those that it ran. */
export function migrate(options: PaybeltOptions = {}): Promise<string[]> {
  return runMigrations(settingsFor(options), [paymentsSchema, webhooksSchema, ...(options.schemas ?? [])]);
}
