import type { IncomingHttpHeaders } from 'node:http';
import { unescape } from 'node:querystring';

const CREDENTIAL_HEADER = /auth(?!or\b)|cookie|token|secret|passw|credential|session|jwt|oidc|key|verif-hash/;

/** Headers that only look like credentials: they name an event or an algorithm, or say which key was used. */
const HARMLESS_HEADER =
  /(event|idempotency|routing|partition|topic|issue|project|public).key$|.(algo|algorithm|type|version)$|key.id$/;

/** A query often is the webhook's data, so only names that can hardly mean anything else are left out. */
const CREDENTIAL_PARAMETER = /^(password|passwd|(client|webhook)?.?secret|api.?key|(access|auth).?token)$/i;

/** `secrets` are the source's own, which some schemes send as they are, under any name. */
export function headersWithoutCredentials(
  headers: IncomingHttpHeaders,
  secrets: string[],
): IncomingHttpHeaders {
  const kept: IncomingHttpHeaders = {};
  for (const name in headers) {
    const value = headers[name];
    if (CREDENTIAL_HEADER.test(name) && !HARMLESS_HEADER.test(name)) continue;
    if (typeof value === 'string' && secrets.some((secret) => endsWithWord(value, asInHeader(secret))))
      continue;
    kept[name] = value;
  }
  return kept;
}

/** The other parameters keep their order and their spelling, since some senders ask to get them back exactly. */
export function queryWithoutCredentials(query: string | undefined, secrets: string[]): string | undefined {
  const kept = query?.split('&').filter((pair) => {
    const [name] = pair.split('=', 1);
    const value = pair.slice(name.length + 1);
    // Senders disagree on whether a plus sign stands for a space.
    const isSecret = [value, value.replaceAll('+', ' ')].some((text) => secrets.includes(unescape(text)));
    return !CREDENTIAL_PARAMETER.test(name) && !isSecret;
  });
  return kept?.join('&') || undefined;
}

/** Node reads a header's bytes as Latin-1, and trims it. */
function asInHeader(text: string): string {
  return /[^ -~]/.test(text) ? Buffer.from(text.trim()).toString('latin1') : text.trim();
}

function endsWithWord(text: string, word: string): boolean {
  return text.endsWith(word) && (text.length === word.length || text.at(-word.length - 1) === ' ');
}
