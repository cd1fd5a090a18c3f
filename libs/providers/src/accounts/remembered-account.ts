import { type PaymentProvider, ProviderAccount } from '#payments';
import { type Database, SettingError } from '#platform';

// A name's payments, keys and ids mean something only at the account and in the mode in which they were made. Under
// other credentials, a repeated request would be answered with a success that this account never saw.

/** The credentials are not for the account, or not for the mode, that the provider's name stands for. */
export class WrongAccountError extends SettingError {
  constructor(name: string, difference: string) {
    super(
      `The provider ${name}`,
      `${difference}. Give these credentials another name, with PAYBELT_PROVIDER_<NAME>, or a database of their own`,
    );
  }
}

/** Resolves to false while the name has no mode to compare with. It writes nothing and does not call the provider. */
export async function verifyMode(database: Database, provider: PaymentProvider): Promise<boolean> {
  const { name, livemode } = provider;
  const known = await database.run((manager) => manager.findOneBy(ProviderAccount, { name }));
  if (known?.livemode == null) return false;
  if (livemode === undefined || known.livemode === livemode) return true;
  const [was, is] = known.livemode ? ['live', 'test'] : ['test', 'live'];
  throw new WrongAccountError(
    name,
    `this database has used it in ${was} mode, and its credentials are for ${is} mode`,
  );
}

/** Stores what the name does not know yet, and throws a WrongAccountError if the credentials differ from the rest. */
export async function verifyAccount(
  database: Database,
  provider: PaymentProvider,
  signal: AbortSignal,
): Promise<void> {
  const { name, livemode = null } = provider;
  if (livemode === null && !provider.account) return;
  await verifyMode(database, provider);
  // Asking first keeps a mistyped key, which the provider turns away, from fixing the name's mode.
  const account = (await provider.account?.({ signal })) ?? null;
  await database.query(
    `INSERT INTO provider_accounts (name, livemode, account) VALUES (?, ?, ?) ON DUPLICATE KEY UPDATE
      account = IF(livemode <> ?, account, COALESCE(account, ?)), livemode = COALESCE(livemode, ?)`,
    [name, livemode, account, livemode, account, livemode],
  );
  // Another processor may have stored other credentials meanwhile.
  await verifyMode(database, provider);
  const known = await database.run((manager) => manager.findOneByOrFail(ProviderAccount, { name }));
  if (known.account === account) return;
  const now = account === null ? 'may not read their account' : `are for ${account}`;
  throw new WrongAccountError(
    name,
    `this database has used it for the account ${known.account}, and its credentials ${now}`,
  );
}
