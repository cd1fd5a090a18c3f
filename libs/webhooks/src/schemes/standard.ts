import { hmacScheme, labelled } from './hmac.js';
import { textField } from './json-fields.js';
import { header, requiredHeader, type WebhookRequest } from './scheme.js';

const BASE64 = /^[A-Za-z0-9+/]{2,}={0,2}$/;

function field(request: WebhookRequest, name: string): string {
  return (
    header(request, `webhook-${name}`) ??
    header(request, `svix-${name}`) ??
    requiredHeader(request, `webhook-${name}`)
  );
}

/** Standard Webhooks, for receiving and sending. The official library is not used: it hashes slowly, in JavaScript. */
export const standard = hmacScheme({
  name: 'standard',
  commaFreeSecrets: true,
  encoding: 'base64',
  key(secret) {
    const base64 = secret.replace(/^whsec_/, '');
    if (!BASE64.test(base64)) throw new Error('its secret must be whsec_ followed by base64');
    return Buffer.from(base64, 'base64');
  },
  prefix: ({ id, timestamp }) => `${id}.${timestamp}.`,
  read: (request) => ({
    signatures: labelled(field(request, 'signature'), ' ', 'v1,'),
    id: field(request, 'id'),
    timestamp: field(request, 'timestamp'),
  }),
  write: (signature, { id, timestamp }) => ({
    'webhook-id': id,
    'webhook-timestamp': timestamp,
    'webhook-signature': `v1,${signature}`,
  }),
  identify: (request) => ({ id: field(request, 'id'), type: textField(request.body, 'type') }),
  sample: (_id, type) => ({ type, timestamp: new Date().toISOString(), data: {} }),
});
