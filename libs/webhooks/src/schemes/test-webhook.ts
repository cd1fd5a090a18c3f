import { randomBytes } from 'node:crypto';
import { asSchemeName, SCHEME_NAMES, SCHEMES } from './schemes.js';

export interface TestWebhookOptions {
  scheme: string;
  secret?: string;
  type?: string;
  id?: string;
  /** A small one in the provider's shape when absent. */
  body?: Buffer | string;
  at?: Date;
}

export interface TestWebhook {
  headers: Record<string, string>;
  body: Buffer;
  /** Null where the gateway makes one up. */
  deliveryId: string | null;
}

/** A request as the provider would send it. */
export function signTestWebhook(options: TestWebhookOptions): TestWebhook {
  const {
    secret = '',
    type = 'test',
    id = `test_${randomBytes(12).toString('hex')}`,
    at = new Date(),
  } = options;
  const name = asSchemeName(options.scheme);
  if (!name) throw new Error(`The scheme must be one of ${SCHEME_NAMES.join(', ')}`);
  if (!secret && name !== 'none') throw new Error(`The scheme ${name} needs a secret`);

  const scheme = SCHEMES[name];
  const key = scheme.key(secret);
  const body = Buffer.from(options.body ?? JSON.stringify(scheme.sample(id, type)));
  const signed = scheme.sign({ id, type, body, timestamp: String(Math.floor(at.getTime() / 1000)) }, key);
  return {
    headers: { 'content-type': 'application/json', ...signed.headers },
    body: signed.body,
    deliveryId: scheme.verify(signed, [key], at.getTime())[0].id ?? null,
  };
}
