import { createHmac, timingSafeEqual } from 'node:crypto';
import { type Draft, type Identity, Rejection, type Scheme, type SignedRequest } from './scheme.js';

const TOLERANCE_SECONDS = 300;

/** What a request's headers assert. */
interface Claim {
  signatures: string[];
  timestamp?: string;
  id?: string;
}

interface HmacRules extends Pick<Scheme, 'sample' | 'answer'>, Partial<Pick<Scheme, 'key'>> {
  algorithm?: 'sha256' | 'sha512';
  encoding: 'hex' | 'base64';
  /** What is signed ahead of the body. */
  prefix?(claim: Omit<Claim, 'signatures'>): string;
  read(request: SignedRequest): Claim;
  write(signature: string, draft: Draft): Record<string, string>;
  identify(request: SignedRequest): Identity;
}

/** A scheme whose signature travels in a header and covers the body's bytes. */
export function hmacScheme(rules: HmacRules): Scheme {
  const { algorithm = 'sha256', encoding, prefix = () => '' } = rules;
  const digest = (key: Buffer, start: string, body: Buffer): string =>
    createHmac(algorithm, key).update(start, 'latin1').update(body).digest(encoding);

  return {
    key: rules.key ?? ((secret) => Buffer.from(secret)),
    sample: rules.sample,
    answer: rules.answer,
    verify(request, keys, now) {
      const claim = rules.read(request);
      const signatures = claim.signatures.map((signature) => Buffer.from(signature, encoding));
      checkSignatures(signatures, keys, (key) =>
        Buffer.from(digest(key, prefix(claim), request.body), encoding),
      );
      // After the signature, so that this reason always points at a clock or a replay, never at a forgery.
      if (claim.timestamp !== undefined) checkTimestamp(claim.timestamp, now);
      return [rules.identify(request)];
    },
    sign(draft, key) {
      const signature = digest(key, prefix(draft), draft.body);
      return { headers: rules.write(signature, draft), body: draft.body };
    },
  };
}

export function checkSignatures(signatures: Buffer[], keys: Buffer[], digest: (key: Buffer) => Buffer): void {
  for (const key of keys) {
    const expected = digest(key);
    if (signatures.some((given) => given.length === expected.length && timingSafeEqual(given, expected)))
      return;
  }
  throw new Rejection('signature', "The signature does not match the source's secret");
}

function checkTimestamp(timestamp: string, now: number): void {
  if (!(Math.abs(Math.floor(now / 1000) - Number(timestamp)) <= TOLERANCE_SECONDS)) {
    throw new Rejection(
      'timestamp',
      `The timestamp is more than ${TOLERANCE_SECONDS} s from the server's clock`,
    );
  }
}

/** The values of the parts that start with `label`, in a header such as `t=1,v1=a,v1=b`. */
export function labelled(list: string, separator: string, label: string): string[] {
  return list
    .split(separator)
    .map((part) => part.trim())
    .filter((part) => part.startsWith(label))
    .map((part) => part.slice(label.length));
}
