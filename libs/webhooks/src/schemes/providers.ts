import { createHash } from 'node:crypto';
import { hmacScheme, labelled } from './hmac.js';
import { rawField, textField } from './json-fields.js';
import { header, requiredHeader } from './scheme.js';

export const stripe = hmacScheme({
  encoding: 'hex',
  prefix: ({ timestamp }) => `${timestamp}.`,
  read(request) {
    const list = requiredHeader(request, 'stripe-signature');
    return { signatures: labelled(list, ',', 'v1='), timestamp: labelled(list, ',', 't=')[0] ?? '' };
  },
  write: (signature, { timestamp }) => ({ 'stripe-signature': `t=${timestamp},v1=${signature}` }),
  identify: ({ body }) => ({ id: textField(body, 'id'), type: textField(body, 'type') }),
  sample: (id, type) => ({ id, object: 'event', type, data: { object: {} } }),
});

export const github = hmacScheme({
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

export const shopify = hmacScheme({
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

export const slack = hmacScheme({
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
  // Otherwise empty, since Slack shows the answer to a slash command to its user.
  answer: ({ body }) => textField(body, 'challenge') ?? '',
  sample: (id, type) => ({ type: 'event_callback', event_id: id, event: { type } }),
});

export const paystack = hmacScheme({
  algorithm: 'sha512',
  encoding: 'hex',
  read: (request) => ({ signatures: [requiredHeader(request, 'x-paystack-signature')] }),
  write: (signature) => ({ 'x-paystack-signature': signature }),
  identify: ({ body }) => ({
    id: createHash('sha256').update(body).digest('hex'),
    type: textField(body, 'event'),
  }),
  sample: (id, type) => ({ event: type, data: { reference: id } }),
});

export const razorpay = hmacScheme({
  encoding: 'hex',
  read: (request) => ({ signatures: [requiredHeader(request, 'x-razorpay-signature')] }),
  write: (signature, { id }) => ({ 'x-razorpay-signature': signature, 'x-razorpay-event-id': id }),
  identify: (request) => ({
    id: header(request, 'x-razorpay-event-id'),
    type: textField(request.body, 'event'),
  }),
  sample: (_id, type) => ({ entity: 'event', event: type, payload: {} }),
});

export const paddle = hmacScheme({
  encoding: 'hex',
  prefix: ({ timestamp }) => `${timestamp}:`,
  read(request) {
    const list = requiredHeader(request, 'paddle-signature');
    return { signatures: labelled(list, ';', 'h1='), timestamp: labelled(list, ';', 'ts=')[0] ?? '' };
  },
  write: (signature, { timestamp }) => ({ 'paddle-signature': `ts=${timestamp};h1=${signature}` }),
  identify: ({ body }) => ({ id: textField(body, 'event_id'), type: textField(body, 'event_type') }),
  sample: (id, type) => ({ event_id: id, event_type: type, data: {} }),
});
