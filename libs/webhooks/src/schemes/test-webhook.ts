import { randomBytes } from 'node:crypto';
import { keyOf, type SignedWebhook, type SourceOptions, type WebhookScheme } from './scheme.js';
import { schemesByName } from './schemes.js';

export interface TestWebhookOptions {
  /** The name of a built-in scheme, or a scheme of your own. */
  scheme: string | WebhookScheme;
  secret?: string;
  options?: SourceOptions;
  type?: string;
  id?: string;
  /** By default, a small body in the sender's shape. */
  body?: Buffer | string;
  at?: Date;
}

export interface TestWebhook extends SignedWebhook {
  /** The id under which it will be stored, or null if that cannot be known beforehand. */
  deliveryId: string | null;
}

/** Makes a request as the sender would. */
export function signTestWebhook(given: TestWebhookOptions): TestWebhook {
  const { secret = '', options = {}, type = 'test', at = new Date() } = given;
  const id = given.id ?? `test_${randomBytes(12).toString('hex')}`;
  const scheme = typeof given.scheme === 'string' ? builtInScheme(given.scheme) : given.scheme;
  if (!scheme.sign) throw new Error(`Only the sender can sign a webhook of the scheme ${scheme.name}`);
  if (!secret && scheme.name !== 'none') throw new Error(`The scheme ${scheme.name} needs a secret`);

  const key = keyOf(scheme, secret);
  const body = Buffer.from(
    given.body ?? JSON.stringify(scheme.sample?.(id, type, options) ?? { id, type, data: {} }),
  );
  const timestamp = String(Math.floor(at.getTime() / 1000));
  const signed = scheme.sign({ id, type, body, timestamp }, key, options);
  const identities = scheme.verify(signed, { keys: [key], options }, at.getTime());
  return {
    headers: { 'content-type': 'application/json', ...signed.headers },
    body: signed.body,
    deliveryId: (Array.isArray(identities) && identities[0]?.id) || null,
  };
}

function builtInScheme(name: string): WebhookScheme {
  const schemes = schemesByName();
  const scheme = schemes.get(name.trim().toLowerCase());
  if (!scheme) throw new Error(`The scheme must be one of ${[...schemes.keys()].join(', ')}`);
  return scheme;
}
