// Schemes for senders that sign nothing.
import { hash } from 'node:crypto';
import { includesSecret } from './hmac.js';
import { IDENTITY_OPTIONS, identify, identityHeaders, sample } from './identity-options.js';
import { header, requiredHeader, WebhookRejection, type WebhookScheme } from './scheme.js';

/** The secret itself is sent: as a bearer token, in the header that the source names, or in the query. */
export const token: WebhookScheme = {
  name: 'token',
  options: { header: {}, query: {}, ...IDENTITY_OPTIONS },
  sample,
  verify(request, { keys, options }) {
    const name = options.header?.toLowerCase() ?? 'authorization';
    const inQuery = new URLSearchParams(request.query).get(options.query ?? 'token');
    const inHeader = (): string => requiredHeader(request, name).replace(/^(bearer|token) +/i, '');
    checkToken(inQuery === null ? Buffer.from(inHeader(), 'latin1') : Buffer.from(inQuery), keys);
    return [identify(request, options)];
  },
  sign(webhook, key, options) {
    const [name, start] = options.header ? [options.header.toLowerCase(), ''] : ['authorization', 'Bearer '];
    const headers = { [name]: start + key.toString('latin1'), ...identityHeaders(webhook, options) };
    return { headers, body: webhook.body };
  },
};

export const basic: WebhookScheme = {
  name: 'basic',
  options: IDENTITY_OPTIONS,
  key(secret) {
    if (!secret.includes(':')) throw new Error('its secret must be user:password');
    return Buffer.from(secret);
  },
  sample,
  verify(request, { keys, options }) {
    const [, credentials = ''] = /^basic +(.*)/i.exec(requiredHeader(request, 'authorization')) ?? [];
    checkToken(Buffer.from(credentials, 'base64'), keys);
    return [identify(request, options)];
  },
  sign: (webhook, key, options) => ({
    headers: { authorization: `Basic ${key.toString('base64')}`, ...identityHeaders(webhook, options) },
    body: webhook.body,
  }),
};

export const none = {
  name: 'none',
  options: IDENTITY_OPTIONS,
  sample,
  verify(request, { options }) {
    // A browser sends Origin with a POST, and Sec-Fetch-Site with the GET of an image or a link too.
    if (header(request, 'origin') ?? header(request, 'sec-fetch-site')) {
      throw new WebhookRejection('browser', 'An unsigned source takes no request from a web page');
    }
    return [identify(request, options)];
  },
  sign: (webhook, _key, options) => ({ headers: identityHeaders(webhook, options), body: webhook.body }),
} satisfies WebhookScheme;

/** Hashes are compared, so that the time taken does not tell the secret's length. */
export function checkToken(given: Buffer, keys: Buffer[]): void {
  const digest = (bytes: Buffer): Buffer => hash('sha256', bytes, 'buffer');
  if (!includesSecret(keys.map(digest), digest(given))) {
    throw new WebhookRejection('signature', "The credentials do not match the source's secret");
  }
}
