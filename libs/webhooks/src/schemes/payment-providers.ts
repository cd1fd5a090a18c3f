import { hash } from 'node:crypto';
import { hmacScheme, labelled } from './hmac.js';
import { textField } from './json-fields.js';
import { type BuiltInScheme, header, requiredHeader } from './scheme.js';

export const stripe: BuiltInScheme = {
  ...hmacScheme({
    name: 'stripe',
    commaFreeSecrets: true,
    encoding: 'hex',
    prefix: ({ timestamp }) => `${timestamp}.`,
    read(request) {
      const list = requiredHeader(request, 'stripe-signature');
      return { signatures: labelled(list, ',', 'v1='), timestamp: labelled(list, ',', 't=')[0] ?? '' };
    },
    write: (signature, { timestamp }) => ({ 'stripe-signature': `t=${timestamp},v1=${signature}` }),
    identify: ({ body }) => ({ id: textField(body, 'id'), type: textField(body, 'type') }),
    sample: (id, type) => ({ id, object: 'event', type, data: { object: {} } }),
  }),
  // Paybelt stores the id of the intent. Those of its charges are known only from Stripe's webhooks.
  linkedIds: (body) => body.match(/(?<=")(?:ch|py)_\w{7,250}(?=")/g) ?? [],
};

export const paystack = hmacScheme({
  name: 'paystack',
  commaFreeSecrets: true,
  hash: 'sha512',
  encoding: 'hex',
  read: (request) => ({ signatures: [requiredHeader(request, 'x-paystack-signature')] }),
  write: (signature) => ({ 'x-paystack-signature': signature }),
  identify: ({ body }) => ({
    id: hash('sha256', body),
    type: textField(body, 'event'),
  }),
  sample: (id, type) => ({ event: type, data: { reference: id } }),
});

export const razorpay = hmacScheme({
  name: 'razorpay',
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
  name: 'paddle',
  commaFreeSecrets: true,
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

/** Square signs the address that it was given too, which a gateway behind a proxy cannot see. */
export const square = hmacScheme({
  name: 'square',
  commaFreeSecrets: true,
  options: { url: { required: true } },
  checkOptions({ url }) {
    if (!/^https?:\/\//i.test(url!))
      throw new Error('url must be the whole notification URL, from https:// on');
  },
  mismatchHint: 'or its option url is not exactly the notification URL that Square has',
  encoding: 'base64',
  prefix: (_headers, { url }) => url!,
  read: (request) => ({ signatures: [requiredHeader(request, 'x-square-hmacsha256-signature')] }),
  write: (signature) => ({ 'x-square-hmacsha256-signature': signature }),
  identify: ({ body }) => ({ id: textField(body, 'event_id'), type: textField(body, 'type') }),
  sample: (id, type) => ({ event_id: id, type, data: {} }),
});

export const checkout = hmacScheme({
  name: 'checkout',
  encoding: 'hex',
  read: (request) => ({ signatures: [requiredHeader(request, 'cko-signature')] }),
  write: (signature) => ({ 'cko-signature': signature }),
  identify: ({ body }) => ({ id: textField(body, 'id'), type: textField(body, 'type') }),
  sample: (id, type) => ({ id, type, data: {} }),
});
