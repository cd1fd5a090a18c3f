import type { WebhookEvent } from '../storage/entities.js';

/** Lists the endpoints that a webhook has been forwarded through, so that no deployment forwards it twice. */
export const VIA_HEADER = 'paybelt-via';

/**
 * These were about the sender's own connection, or are set anew for each call. Svix's library would prefer the
 * sender's `svix-` headers to our `webhook-` ones, and then find our signature wrong.
 */
const NOT_FORWARDED =
  /^(host|content-length|transfer-encoding|connection|keep-alive|upgrade|http2-settings|expect|te|trailer|accept-encoding|proxy-.*|(webhook|svix)-(id|timestamp|signature)|paybelt-(source|event-type))$/;

// Another program can push a webhook to the queue with any headers and query, so neither is trusted to be valid HTTP.
const HEADER_NAME = /^[a-z\d_!#$%&'*+.^`|~-]+$/;
const HEADER_VALUE = /^[\t\x20-\x7e\x80-\xff]*$/;

export function forwardedQuery(query: string | null): string | undefined {
  return query?.replace(/[^\x21-\x7e\x80-\xff]+/g, encodeURIComponent);
}

export function forwardedHeaders(
  webhook: Pick<WebhookEvent, 'headers' | 'source' | 'event_type'>,
): Record<string, string> {
  const kept = JSON.parse(webhook.headers) as Record<string, string>;
  const headers: Record<string, string> = { 'paybelt-source': encodeURIComponent(webhook.source) };
  for (const name in kept) {
    if (!NOT_FORWARDED.test(name) && HEADER_NAME.test(name) && HEADER_VALUE.test(kept[name]))
      headers[name] = kept[name];
  }
  // A type comes from the body, and may hold characters that a header cannot.
  if (webhook.event_type)
    headers['paybelt-event-type'] = webhook.event_type.replace(/[^ -~]+/gu, encodeURIComponent);
  return headers;
}
