import { SettingGroup } from '#platform/settings';

export const PROVIDER_PREFIX = 'PAYBELT_PROVIDER_';
export const URL_PREFIX = 'PROVIDER_URL_';

export class AccountSettings {
  @SettingGroup(PROVIDER_PREFIX)
  readonly accounts: Map<string, string> = new Map();

  @SettingGroup(URL_PREFIX)
  readonly urls: Map<string, string> = new Map();
}
