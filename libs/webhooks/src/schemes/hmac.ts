import { createHmac, timingSafeEqual } from 'node:crypto';
import {
  signedBodies,
  type SourceOptions,
  type UnsignedWebhook,
  type WebhookIdentity,
  WebhookRejection,
  type WebhookRequest,
  type WebhookScheme,
  wrongSignature,
} from './scheme.js';

const TOLERANCE_SECONDS = 300;
/** As seconds this is in the year 5138, so a larger timestamp counts milliseconds. */
const LARGEST_SECONDS = 1e11;

type Encoding = 'hex' | 'base64';

/** What a request's headers say about its signature. */
export interface SignatureHeaders {
  signatures: string[];
  /** Seconds or milliseconds since 1970, or an ISO 8601 time. If it is given, it must be close to the gateway's clock. */
  timestamp?: string;
  id?: string;
}

export interface HmacRules extends Omit<WebhookScheme, 'verify' | 'sign'> {
  /** SHA-256 by default. A scheme that declares the options `hash` and `encoding` lets each source choose. */
  hash?: 'sha1' | 'sha256' | 'sha512';
  encoding: Encoding;
  /** The text that is signed ahead of the body. */
  prefix?(headers: Omit<SignatureHeaders, 'signatures'>, options: SourceOptions): string;
  /** The text that is signed after the body. */
  suffix?(headers: Omit<SignatureHeaders, 'signatures'>, options: SourceOptions): string;
  /** Ends the message for a wrong signature, if something other than the secret may be the cause. */
  mismatchHint?: string;
  read(request: WebhookRequest, options: SourceOptions): SignatureHeaders;
  /** The headers that carry a test webhook's signature. */
  write(signature: string, webhook: UnsignedWebhook, options: SourceOptions): Record<string, string>;
  identify(request: WebhookRequest, options: SourceOptions): WebhookIdentity;
}

export interface HmacScheme extends WebhookScheme {
  verify(...args: Parameters<WebhookScheme['verify']>): WebhookIdentity[];
  sign: NonNullable<WebhookScheme['sign']>;
}

/** Makes a scheme whose signature travels in a header and covers the body's bytes. */
export function hmacScheme(rules: HmacRules): HmacScheme {
  const { hash = 'sha256', encoding, prefix, suffix, mismatchHint, read, write, identify, ...scheme } = rules;
  const encodingOf = (options: SourceOptions): Encoding => (options.encoding as Encoding) ?? encoding;
  const hmac = (
    key: Buffer,
    body: Buffer,
    given: Omit<SignatureHeaders, 'signatures'>,
    options: SourceOptions,
  ): ReturnType<typeof createHmac> => {
    // Node gives header values as Latin-1, so that encoding restores the bytes that were sent.
    const digest = createHmac(options.hash ?? hash, key)
      .update(prefix?.(given, options) ?? '', 'latin1')
      .update(body);
    return suffix ? digest.update(suffix(given, options), 'latin1') : digest;
  };

  return {
    ...scheme,
    verify(request, { keys, options }, now) {
      const given = read(request, options);
      const signatures = given.signatures.map((signature) => Buffer.from(signature, encodingOf(options)));
      // A digest that comes as text and is copied costs a third less than one with memory of its own.
      const expected = (key: Buffer, body: Buffer): Buffer =>
        Buffer.from(hmac(key, body, given, options).digest('binary'), 'binary');
      const isSigned = signedBodies(request).some((body) =>
        keys.some((key) => includesSecret(signatures, expected(key, body))),
      );
      if (!isSigned) throw wrongSignature(mismatchHint);
      // The time is checked last, so that its reason always means a wrong clock or a replay, and not a forgery.
      if (given.timestamp !== undefined) checkTimestamp(given.timestamp, now);
      return [identify(request, options)];
    },
    sign(webhook, key, options) {
      const { body } = webhook;
      const signature = hmac(key, body, webhook, options).digest(encodingOf(options));
      return { headers: write(signature, webhook, options), body };
    },
  };
}

/** Compares in constant time. */
export function includesSecret(candidates: Buffer[], expected: Buffer): boolean {
  return candidates.some((given) => given.length === expected.length && timingSafeEqual(given, expected));
}

function checkTimestamp(timestamp: string, now: number): void {
  const number = Number(timestamp);
  const time = Number.isNaN(number) ? Date.parse(timestamp) : number * (number > LARGEST_SECONDS ? 1 : 1000);
  if (!(Math.abs(Math.floor(now / 1000) - Math.floor(time / 1000)) <= TOLERANCE_SECONDS)) {
    throw new WebhookRejection(
      'timestamp',
      `The timestamp is more than ${TOLERANCE_SECONDS} s from the server's clock`,
    );
  }
}

/** The values of the parts that start with `label`, in a header such as `t=1,v1=a,v1=b`. */
export function labelled(list: string, separator: string, label: string): string[] {
  const values = [];
  for (const part of list.split(separator)) {
    const text = part.trim();
    if (text.startsWith(label)) values.push(text.slice(label.length).trimStart());
  }
  return values;
}
