import { hash } from 'node:crypto';
import { checkToken } from './general.js';
import { hmacScheme, labelled } from './hmac.js';
import { rawField, textField } from './json-fields.js';
import { header, requiredHeader, type WebhookScheme } from './scheme.js';
import { standard } from './standard.js';

export const github = hmacScheme({
  name: 'github',
  encoding: 'hex',
  read: (request) => ({
    signatures: labelled(requiredHeader(request, 'x-hub-signature-256'), ',', 'sha256='),
  }),
  write: (signature, { id, type }) => ({
    'x-hub-signature-256': `sha256=${signature}`,
    'x-github-delivery': id,
    'x-github-event': type,
  }),
  identify: (request) => ({
    id: header(request, 'x-github-delivery'),
    type: header(request, 'x-github-event'),
  }),
  sample: () => ({ action: 'test' }),
});

const signedBitbucket = hmacScheme({
  name: 'bitbucket',
  encoding: 'hex',
  read: (request) => ({ signatures: labelled(requiredHeader(request, 'x-hub-signature'), ',', 'sha256=') }),
  write: (signature, { id, type }) => ({
    'x-hub-signature': `sha256=${signature}`,
    'x-request-uuid': id,
    'x-event-key': type,
  }),
  // Bitbucket Cloud sends the first of these ids, and Data Center the second.
  identify: (request) => ({
    id: header(request, 'x-request-uuid') ?? header(request, 'x-request-id'),
    type: header(request, 'x-event-key'),
  }),
});

/** Bitbucket Data Center does not sign the ping of its "Test connection" button. */
export const bitbucket: WebhookScheme = {
  ...signedBitbucket,
  verify: (request, source, now) =>
    header(request, 'x-event-key') === 'diagnostics:ping' && !header(request, 'x-hub-signature')
      ? []
      : signedBitbucket.verify(request, source, now),
};

/** GitLab sends a secret token as it is, and uses a signing token as Standard Webhooks does. */
export const gitlab: WebhookScheme = {
  name: 'gitlab',
  verify(request, { keys }, now) {
    const type = header(request, 'x-gitlab-event');
    const signingKeys = keys.filter(isSigningToken).map((key) => standard.key!(key.toString()));
    const tokens = keys.filter((key) => !isSigningToken(key));
    if (tokens.length === 0 || (signingKeys.length > 0 && header(request, 'webhook-signature'))) {
      return [{ id: standard.verify(request, { keys: signingKeys, options: {} }, now)[0].id, type }];
    }
    checkToken(Buffer.from(requiredHeader(request, 'x-gitlab-token'), 'latin1'), tokens);
    // An older GitLab sends no Idempotency-Key. Different events can share their UUID, so the body is added to it.
    const uuid = header(request, 'x-gitlab-event-uuid') ?? '';
    return [{ id: header(request, 'idempotency-key') ?? `${uuid}:${hash('sha256', request.body)}`, type }];
  },
  key(secret) {
    const key = Buffer.from(secret);
    if (isSigningToken(key)) standard.key!(secret);
    return key;
  },
  sign(webhook, key) {
    const proof = isSigningToken(key)
      ? standard.sign(webhook, standard.key!(key.toString()), {}).headers
      : { 'x-gitlab-token': key.toString('latin1') };
    const headers = { ...proof, 'idempotency-key': webhook.id, 'x-gitlab-event': webhook.type };
    return { headers, body: webhook.body };
  },
};

function isSigningToken(key: Buffer): boolean {
  return key.toString().startsWith('whsec_');
}

export const shopify = hmacScheme({
  name: 'shopify',
  commaFreeSecrets: true,
  encoding: 'base64',
  read: (request) => ({ signatures: [requiredHeader(request, 'x-shopify-hmac-sha256')] }),
  write: (signature, { id, type }) => ({
    'x-shopify-hmac-sha256': signature,
    'x-shopify-webhook-id': id,
    'x-shopify-topic': type,
  }),
  identify: (request) => ({
    id: header(request, 'x-shopify-webhook-id'),
    type: header(request, 'x-shopify-topic'),
  }),
  sample: () => ({ test: true }),
});

const signedWooCommerce = hmacScheme({
  name: 'woocommerce',
  encoding: 'base64',
  read: (request) => ({ signatures: [requiredHeader(request, 'x-wc-webhook-signature')] }),
  write: (signature, { id, type }) => ({
    'x-wc-webhook-signature': signature,
    'x-wc-webhook-delivery-id': id,
    'x-wc-webhook-topic': type,
  }),
  identify(request) {
    // WooCommerce gives all of a webhook's deliveries within one second the same id, so the body is added.
    const given = header(request, 'x-wc-webhook-delivery-id');
    return {
      id: given && `${given}:${hash('sha256', request.body)}`,
      type: header(request, 'x-wc-webhook-topic'),
    };
  },
});

/** When a webhook is saved, WooCommerce sends an unsigned ping and reports an error unless it gets a 200. */
export const woocommerce: WebhookScheme = {
  ...signedWooCommerce,
  verify: (request, source, now) =>
    /^webhook_id=\d{1,20}$/.test(request.body.toString('latin1', 0, 40))
      ? []
      : signedWooCommerce.verify(request, source, now),
};

export const slack = hmacScheme({
  name: 'slack',
  commaFreeSecrets: true,
  encoding: 'hex',
  prefix: ({ timestamp }) => `v0:${timestamp}:`,
  read: (request) => ({
    signatures: labelled(requiredHeader(request, 'x-slack-signature'), ',', 'v0='),
    timestamp: requiredHeader(request, 'x-slack-request-timestamp'),
  }),
  write: (signature, { timestamp }) => ({
    'x-slack-signature': `v0=${signature}`,
    'x-slack-request-timestamp': timestamp,
  }),
  identify: ({ body }) => ({
    id: textField(body, 'event_id'),
    type: textField(rawField(body, 'event'), 'type') ?? textField(body, 'type'),
  }),
  // Any other answer is empty, because Slack shows the answer to a slash command to its user.
  answer: ({ body }) => textField(body, 'challenge') ?? '',
  sample: (id, type) => ({ type: 'event_callback', event_id: id, event: { type } }),
});
