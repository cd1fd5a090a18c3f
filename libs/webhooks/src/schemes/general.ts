// Schemes for senders that have none of their own here.
import { hash } from 'node:crypto';
import { hmacScheme, includesSecret } from './hmac.js';
import { rawField, textField } from './json-fields.js';
import {
  header,
  requiredHeader,
  type SourceOptions,
  type UnsignedWebhook,
  type WebhookIdentity,
  WebhookRejection,
  type WebhookRequest,
  type WebhookScheme,
} from './scheme.js';

const IDENTITY_OPTIONS = { id_header: {}, id_field: {}, type_header: {}, type_field: {} };

/** A label before the signature, as in `sha256=…`. The padding of base64 is never followed by a digit. */
const SIGNATURE_LABEL = /^[\w-]{1,16}[=, ](?=[\w+/-])/;

export const hmac = hmacScheme({
  name: 'hmac',
  options: {
    header: {},
    hash: { choices: ['sha1', 'sha256', 'sha384', 'sha512'] },
    encoding: { choices: ['hex', 'base64'] },
    ...IDENTITY_OPTIONS,
  },
  encoding: 'hex',
  read: (request, options) => ({
    signatures: [requiredHeader(request, signatureHeader(options)).replace(SIGNATURE_LABEL, '')],
  }),
  write: (signature, webhook, options) => ({
    [signatureHeader(options)]: signature,
    ...identityHeaders(webhook, options),
  }),
  identify,
});

/** The secret itself is sent: as a bearer token, in the header that the source names, or in the query. */
export const token: WebhookScheme = {
  name: 'token',
  options: { header: {}, query: {}, ...IDENTITY_OPTIONS },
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
    if (!secret.includes(':')) throw new Error('it must be basic:user:password');
    return Buffer.from(secret);
  },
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

export function usualType(body: Buffer): string | undefined {
  return textField(body, 'type') ?? textField(body, 'event_type') ?? textField(body, 'event');
}

function signatureHeader(options: SourceOptions): string {
  return options.header?.toLowerCase() ?? 'x-signature';
}

function identify(request: WebhookRequest, options: SourceOptions): WebhookIdentity {
  const read = (headerName?: string, path?: string): string | undefined =>
    (headerName && header(request, headerName.toLowerCase())) ?? (path && nestedField(request.body, path));
  return {
    id: read(options.id_header, options.id_field),
    type: read(options.type_header, options.type_field) ?? usualType(request.body),
  };
}

function nestedField(body: Buffer, path: string): string | undefined {
  const names = path.split('.');
  const last = names.pop()!;
  return textField(names.reduce<Buffer | undefined>(rawField, body), last);
}

function identityHeaders({ id, type }: UnsignedWebhook, options: SourceOptions): Record<string, string> {
  return {
    ...(options.id_header && { [options.id_header.toLowerCase()]: id }),
    ...(options.type_header && { [options.type_header.toLowerCase()]: type }),
  };
}
