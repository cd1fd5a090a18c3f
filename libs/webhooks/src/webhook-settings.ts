import { asInteger, asList, Setting, SettingGroup } from '#platform';
import { type AddressRange, parseRanges } from './endpoints/addresses.js';
import { SecretBox } from './endpoints/secret-box.js';
import { OPTIONS_PREFIX, SOURCE_PREFIX } from './inbound/sources.js';

export const LONGEST_TIMEOUT_MS = 120_000;

export class WebhookSettings {
  /** These two stay text here, because only the gateway knows the application's own schemes. */
  @SettingGroup(SOURCE_PREFIX) readonly sources: Map<string, string> = new Map();
  @SettingGroup(OPTIONS_PREFIX) readonly sourceOptions: Map<string, string> = new Map();
  @Setting('WEBHOOK_RETENTION_DAYS', asInteger({ max: 36_500 })) readonly retentionDays: number = 30;
}

export class OutboundSettings {
  @Setting('SECRETS_KEY', asSecretBox) readonly secrets: SecretBox = new SecretBox([]);
  @Setting('OUTBOUND_ALLOW_CIDRS', parseRanges) readonly allowedRanges: AddressRange[] = [];
  @Setting('OUTBOUND_TIMEOUT_MS', asInteger({ max: LONGEST_TIMEOUT_MS })) readonly timeoutMs: number = 15_000;
  /** Calls in flight to one endpoint. */
  @Setting('OUTBOUND_CONCURRENCY', asInteger({ max: 1000 })) readonly concurrency: number = 50;
}

function asSecretBox(text: string): SecretBox {
  const keys = asList(text);
  if (keys.length > 2 || !keys.every((key) => /^[0-9a-f]{64}$/i.test(key))) {
    throw new Error('must be 64 hex digits, or two such keys as current,older');
  }
  return new SecretBox(keys.map((key) => Buffer.from(key, 'hex')));
}
