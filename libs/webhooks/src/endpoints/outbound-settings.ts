import { asInteger, asList, Setting } from '#platform';
import { type AddressRange, parseRanges } from './addresses.js';
import { SecretBox } from './secret-box.js';

export class OutboundSettings {
  @Setting('SECRETS_KEY', asSecretBox) readonly secrets: SecretBox = new SecretBox([]);
  @Setting('OUTBOUND_ALLOW_CIDRS', parseRanges) readonly allowedRanges: AddressRange[] = [];
  @Setting('OUTBOUND_TIMEOUT_MS', asInteger({ max: 120_000 })) readonly timeoutMs: number = 15_000;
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
