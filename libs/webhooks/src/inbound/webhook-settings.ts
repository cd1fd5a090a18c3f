import { asInteger, Setting, SettingGroup } from '#platform';
import { OPTIONS_PREFIX, SOURCE_PREFIX } from './sources.js';

export class WebhookSettings {
  /** Sources and their options stay text here, because only the gateway knows the application's own schemes. */
  @SettingGroup(SOURCE_PREFIX) readonly sources: Map<string, string> = new Map();
  @SettingGroup(OPTIONS_PREFIX) readonly sourceOptions: Map<string, string> = new Map();
  @Setting('WEBHOOK_RETENTION_DAYS', asInteger({ max: 36_500 })) readonly retentionDays: number = 30;
}
