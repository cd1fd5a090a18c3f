import { verify } from 'node:crypto';
import { crc32 } from 'node:zlib';
import { textField } from './json-fields.js';
import { PayPalCertificates } from './paypal-certificates.js';
import {
  requiredHeader,
  signedBodies,
  WebhookRejection,
  type WebhookScheme,
  wrongSignature,
} from './scheme.js';

/** PayPal signs with its own private key. The source's secret is the id of the webhook in PayPal's dashboard. */
export function payPalScheme(certificates = new PayPalCertificates()): WebhookScheme {
  return {
    name: 'paypal',
    commaFreeSecrets: true,
    async verify(request, { keys }, now) {
      const [id, time, signature, algorithm, url] = [
        'transmission-id',
        'transmission-time',
        'transmission-sig',
        'auth-algo',
        'cert-url',
      ].map((name) => requiredHeader(request, `paypal-${name}`));
      if (algorithm.toLowerCase() !== 'sha256withrsa') {
        throw new WebhookRejection('malformed', 'paypal-auth-algo must be SHA256withRSA');
      }
      const publicKey = await certificates.publicKey(url, now);
      const isSigned = signedBodies(request).some((body) =>
        keys.some((webhookId) => {
          const text = `${id}|${time}|${webhookId.toString()}|${crc32(body)}`;
          return verify('sha256', Buffer.from(text), publicKey, Buffer.from(signature, 'base64'));
        }),
      );
      if (!isSigned) throw wrongSignature();
      return [{ id: textField(request.body, 'id'), type: textField(request.body, 'event_type') }];
    },
  };
}
