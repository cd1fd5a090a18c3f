import type { Schema } from '#platform';
import { ProviderAccount } from '../providers/provider-account.entity.js';
import { CreateProviderAccounts1800000004000 } from './create-provider-accounts.migration.js';

export const providersSchema: Schema = {
  entities: [ProviderAccount],
  migrations: [CreateProviderAccounts1800000004000],
};
