import { createHash, createHmac } from 'node:crypto';
import { isLosslessNumber, parse, stringify } from 'lossless-json';
import { checkSignatures } from './hmac.js';
import { Rejection, type Scheme } from './scheme.js';

// The body has to be parsed before anything proves who sent it. Adyen's are a few kilobytes.
const MAX_BYTES = 2 ** 20;
const MAX_ITEMS = 20;

interface Item extends Record<string, unknown> {
  amount?: { value?: unknown; currency?: unknown };
  additionalData?: { hmacSignature?: unknown };
}

interface Notification {
  notificationItems: { NotificationRequestItem: Item }[];
}

/** Adyen signs eight fields of each item in the body, and nothing else. */
export const adyen: Scheme = {
  key(secret) {
    if (!/^([0-9a-f]{2})+$/i.test(secret)) throw new Error('its secret must be the HMAC key in hex digits');
    return Buffer.from(secret, 'hex');
  },
  verify: ({ body }, keys) =>
    readNotification(body).notificationItems.map(({ NotificationRequestItem: item }) => {
      const signature = item.additionalData?.hmacSignature;
      if (typeof signature !== 'string') {
        throw new Rejection('missing_header', 'An item has no additionalData.hmacSignature');
      }
      const signed = signedText(item);
      checkSignatures([Buffer.from(signature, 'base64')], keys, (key) => digest(key, signed));
      return { id: createHash('sha256').update(signed).digest('hex'), type: asText(item.eventCode) };
    }),
  answer: () => '[accepted]',
  sign({ body }, key) {
    const notification = readNotification(body);
    for (const { NotificationRequestItem: item } of notification.notificationItems) {
      const hmacSignature = digest(key, signedText(item)).toString('base64');
      item.additionalData = { ...item.additionalData, hmacSignature };
    }
    return { headers: {}, body: Buffer.from(stringify(notification)!) };
  },
  sample: (id, type) => ({
    live: 'false',
    notificationItems: [
      {
        NotificationRequestItem: {
          pspReference: id,
          merchantAccountCode: 'Test',
          merchantReference: 'test',
          amount: { value: 100, currency: 'EUR' },
          eventCode: type,
          success: 'true',
        },
      },
    ],
  }),
};

function readNotification(body: Buffer): Notification {
  if (body.length > MAX_BYTES) throw new Rejection('too_large', 'An Adyen webhook may have at most 1 MiB');
  const notification = parseOrNull(body) as Partial<Notification> | null;
  const items = notification?.notificationItems;
  const fits = Array.isArray(items) && items.length > 0 && items.length <= MAX_ITEMS;
  if (!fits || !items.every((entry) => entry?.NotificationRequestItem instanceof Object)) {
    throw new Rejection(
      'malformed',
      `An Adyen webhook must be JSON with 1 to ${MAX_ITEMS} notificationItems`,
    );
  }
  return notification as Notification;
}

function parseOrNull(body: Buffer): unknown {
  try {
    return parse(new TextDecoder().decode(body));
  } catch {
    return null;
  }
}

function signedText(item: Item): string {
  return [
    item.pspReference,
    item.originalReference,
    item.merchantAccountCode,
    item.merchantReference,
    item.amount?.value,
    item.amount?.currency,
    item.eventCode,
    item.success,
  ]
    .map(asText)
    .join(':');
}

function asText(value: unknown): string {
  if (value == null) return '';
  const plain = isLosslessNumber(value) ? value.value : value;
  if (typeof plain === 'object')
    throw new Rejection('malformed', 'A signed field of an item is not text or a number');
  return String(plain);
}

function digest(key: Buffer, text: string): Buffer {
  return createHmac('sha256', key).update(text).digest();
}
