import { asInteger, Setting, SettingGroup } from '#platform';
import { OLD_SECRET_PREFIX, OPTIONS_PREFIX, SECRET_PREFIX, SOURCE_PREFIX } from './sources.js';

export class WebhookSettings {
  /** `readSources` parses these four from the environment, because only the gateway knows the application's own schemes. */
  @SettingGroup(SOURCE_PREFIX) readonly sources: Map<string, string> = new Map();
  @SettingGroup(OPTIONS_PREFIX) readonly sourceOptions: Map<string, string> = new Map();
  @SettingGroup(SECRET_PREFIX) readonly secrets: Map<string, string> = new Map();
  @SettingGroup(OLD_SECRET_PREFIX) readonly oldSecrets: Map<string, string> = new Map();
  @Setting('WEBHOOK_RETENTION_DAYS', asInteger({ max: 36_500 })) readonly retentionDays: number = 30;
}
