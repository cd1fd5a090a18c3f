import { type KeyObject, X509Certificate } from 'node:crypto';
import { WebhookRejection } from './scheme.js';

const CERTIFICATE_URL =
  /^https:\/\/api(-m)?(\.sandbox)?\.paypal\.com\/v1\/notifications\/certs\/[\w-]{1,100}$/;
const TIMEOUT_MS = 5000;
const MAX_CACHED = 100;
// The URL is read before anything proves who sent the request, so strangers must not cause many downloads.
const MAX_DOWNLOADS_PER_SECOND = 10;

/** Downloads PayPal's signing certificates. They are trusted because they come from PayPal's hosts, over TLS. */
export class PayPalCertificates {
  private readonly cache = new Map<string, Promise<X509Certificate>>();
  private downloads = { second: 0, count: 0 };

  constructor(private readonly fetchUrl: typeof fetch = fetch) {}

  async publicKey(url: string, now: number): Promise<KeyObject> {
    if (!CERTIFICATE_URL.test(url)) {
      throw new WebhookRejection('signature', "paypal-cert-url is not one of PayPal's certificate addresses");
    }
    const certificate = await (this.cache.get(url) ?? this.load(url, now));
    if (now < Date.parse(certificate.validFrom) || now > Date.parse(certificate.validTo)) {
      throw new WebhookRejection('signature', "PayPal's certificate is not valid at this time");
    }
    return certificate.publicKey;
  }

  private load(url: string, now: number): Promise<X509Certificate> {
    const second = Math.floor(now / 1000);
    if (second !== this.downloads.second) this.downloads = { second, count: 0 };
    if (++this.downloads.count > MAX_DOWNLOADS_PER_SECOND) throw unavailable();

    const certificate = this.download(url).catch(() => {
      this.cache.delete(url);
      throw unavailable();
    });
    if (this.cache.size >= MAX_CACHED) this.cache.delete(this.cache.keys().next().value!);
    this.cache.set(url, certificate);
    return certificate;
  }

  private async download(url: string): Promise<X509Certificate> {
    const response = await this.fetchUrl(url, { redirect: 'error', signal: AbortSignal.timeout(TIMEOUT_MS) });
    const text = await response.text();
    if (!response.ok) throw unavailable();
    // The file holds a chain, whose first certificate is the signer's.
    return new X509Certificate(text);
  }
}

function unavailable(): WebhookRejection {
  return new WebhookRejection('certificate', "PayPal's certificate could not be downloaded");
}
