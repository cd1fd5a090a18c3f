import { createHmac, hash } from 'node:crypto';
import { isLosslessNumber, parse, stringify } from 'lossless-json';
import { hmacScheme, includesSecret } from './hmac.js';
import { textField } from './json-fields.js';
import {
  header,
  requiredHeader,
  type WebhookIdentity,
  WebhookRejection,
  type WebhookScheme,
  wrongSignature,
} from './scheme.js';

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

/** Adyen's platform, management and token webhooks sign the whole body, in a header. */
const headerSigned = hmacScheme({
  name: 'adyen',
  encoding: 'base64',
  read: (request) => ({ signatures: [requiredHeader(request, 'hmacsignature')] }),
  write: (signature) => ({ hmacsignature: signature, protocol: 'HmacSHA256' }),
  identify: ({ body }) => ({ id: hash('sha256', body), type: textField(body, 'type') }),
});

/** Adyen's payment webhooks sign eight fields of each item in the body, and nothing else. */
export const adyen: WebhookScheme = {
  name: 'adyen',
  commaFreeSecrets: true,
  key(secret) {
    if (!/^([0-9a-f]{2})+$/i.test(secret)) throw new Error('its secret must be the HMAC key in hex digits');
    return Buffer.from(secret, 'hex');
  },

  verify: (request, source, now) =>
    header(request, 'hmacsignature')
      ? headerSigned.verify(request, source, now)
      : readNotification(request.body).notificationItems.map((entry) =>
          verifyItem(entry.NotificationRequestItem, source.keys),
        ),

  answer: () => '[accepted]',

  sign(webhook, key, options) {
    if (!webhook.body.includes('notificationItems')) return headerSigned.sign(webhook, key, options);
    const notification = readNotification(webhook.body);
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

function verifyItem(item: Item, keys: Buffer[]): WebhookIdentity {
  const { hmacSignature, ...additionalData } = item.additionalData ?? {};
  if (typeof hmacSignature !== 'string') {
    throw new WebhookRejection('missing_header', 'An item has no additionalData.hmacSignature');
  }
  const [given, signed] = [Buffer.from(hmacSignature, 'base64'), signedText(item)];
  if (!keys.some((key) => includesSecret([given], digest(key, signed)))) throw wrongSignature();
  // Two steps of one dispute can agree in all signed fields, so the id covers the whole item. Only `eventDate` is
  // left out, because a repeat may have a new one.
  return {
    id: hash('sha256', stringify({ ...item, additionalData, eventDate: undefined })!),
    type: asText(item.eventCode),
  };
}

function readNotification(body: Buffer): Notification {
  if (body.length > MAX_BYTES)
    throw new WebhookRejection('too_large', 'An Adyen webhook may have at most 1 MiB');
  const notification = parseOrNull(body) as Partial<Notification> | null;
  const items = notification?.notificationItems;
  const fits = Array.isArray(items) && items.length > 0 && items.length <= MAX_ITEMS;
  if (!fits || !items.every((entry) => entry?.NotificationRequestItem instanceof Object)) {
    throw new WebhookRejection(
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
    throw new WebhookRejection('malformed', 'A signed field of an item is not text or a number');
  return String(plain);
}

function digest(key: Buffer, text: string): Buffer {
  return createHmac('sha256', key).update(text).digest();
}
