import { isIP } from 'node:net';
import { unescape } from 'node:querystring';
import { InvalidInputError } from '#platform';
import { type AddressRange, mayConnect } from './addresses.js';

const LONGEST_URL = 2048;
const MAX_HEADERS = 20;
const MAX_HEADER_BYTES = 8192;
const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]{1,100}$/;
/** These frame or sign the call. */
const RESERVED_HEADER =
  /^(host|content-(length|type|encoding)|transfer-encoding|connection|keep-alive|upgrade|expect|te|trailer|webhook-(id|timestamp|signature)|paybelt-(source|event-type|via))$/;

export type EndpointHeaders = Record<string, string>;
/** A null removes that header. */
export type HeaderChanges = Record<string, string | null>;

export function headersProblem(value: unknown): string | undefined {
  return (
    headerChangesProblem(value) ??
    (Object.values(value as object).includes(null) ? 'must give each name one line of ASCII text' : undefined)
  );
}

export function headerChangesProblem(value: unknown): string | undefined {
  if (typeof value !== 'object' || Array.isArray(value)) return 'must be an object of names and values';
  const entries = Object.entries(value as object);
  if (entries.length > MAX_HEADERS || JSON.stringify(value).length > MAX_HEADER_BYTES) {
    return `may have at most ${MAX_HEADERS} entries and ${MAX_HEADER_BYTES} characters`;
  }
  const seen = new Set<string>();
  for (const [given, text] of entries) {
    const name = given.trim().toLowerCase();
    if (!HEADER_NAME.test(name)) return 'has a name that HTTP does not allow';
    if (RESERVED_HEADER.test(name)) return `cannot set ${name}, which Paybelt sets itself`;
    if (seen.has(name)) return `has ${name} twice`;
    if (text !== null && (typeof text !== 'string' || !/^[\t\x20-\x7e]+$/.test(text.trim()))) {
      return `must give ${name} one line of ASCII text`;
    }
    seen.add(name);
  }
  return undefined;
}

export function cleanHeaders<Headers extends HeaderChanges>(headers: Headers): Headers {
  return Object.fromEntries(
    Object.entries(headers).map(([name, text]) => [name.trim().toLowerCase(), text?.trim() ?? null]),
  ) as Headers;
}

/**
 * Refuses a URL that can never work. A host name is judged at each connection, by what it resolves to then.
 * A user name and password become an Authorization header, so that they are stored encrypted.
 */
export function parseEndpointUrl(
  text: string,
  allowed: AddressRange[],
): { url: string; authorization?: string } {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== 'https:' && url?.protocol !== 'http:')
    refuseField('url', 'must be an http:// or https:// URL');
  if (url.href.length > LONGEST_URL) refuseField('url', `must have at most ${LONGEST_URL} characters`);
  const host = url.hostname.replace(/^\[|\]$/g, '');
  const addresses = /(^|\.)localhost\.?$/.test(host) ? ['127.0.0.1', '::1'] : [host];
  if (addresses.every((address) => isIP(address) && !mayConnect(address, allowed))) {
    refuseField('url', 'is not a public address, and OUTBOUND_ALLOW_CIDRS does not allow it');
  }
  if (!url.username && !url.password) return { url: url.href };
  const credentials = Buffer.from(`${unescape(url.username)}:${unescape(url.password)}`);
  url.username = url.password = '';
  return { url: url.href, authorization: `Basic ${credentials.toString('base64')}` };
}

export function refuseField(name: string, problem: string): never {
  throw InvalidInputError.forFields([{ pointer: `/${name}`, detail: `${name} ${problem}` }]);
}
