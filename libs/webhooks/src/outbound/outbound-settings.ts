import { Injectable } from '@nestjs/common';
import { SettingError, Settings } from '#platform';
import { type AddressRange, parseRanges } from './addresses.js';
import { SecretBox } from './secret-box.js';

export const LONGEST_TIMEOUT_MS = 120_000;

@Injectable()
export class OutboundSettings {
  readonly secrets: SecretBox;
  readonly allowed: AddressRange[];
  readonly timeout: number;
  /** Calls in flight to one endpoint. */
  readonly concurrency: number;

  constructor(settings: Settings) {
    const keys = settings.list('SECRETS_KEY');
    if (keys.length > 2 || !keys.every((key) => /^[0-9a-f]{64}$/i.test(key))) {
      throw new SettingError('SECRETS_KEY', 'must be 64 hex digits, or two such keys as current,older');
    }
    this.secrets = new SecretBox(keys.map((key) => Buffer.from(key, 'hex')));
    this.allowed = settings.parse('OUTBOUND_ALLOW_CIDRS', parseRanges) ?? [];
    this.timeout = settings.integer('OUTBOUND_TIMEOUT_MS', { default: 15_000, max: LONGEST_TIMEOUT_MS });
    this.concurrency = settings.integer('OUTBOUND_CONCURRENCY', { default: 50, max: 1000 });
  }
}
