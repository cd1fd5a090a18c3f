import type { WebhookEvent } from '../storage/entities.js';

/** Lists the endpoints that a webhook has been forwarded through, so that no deployment forwards it twice. */
export const VIA_HEADER = 'paybelt-via';

/**
 * These were about the sender's own connection, or are set anew for each call. Svix's library would prefer the
 * sender's `svix-` headers to our `webhook-` ones, and then find our signature wrong.
 */
const NOT_FORWARDED =
  /^(host|content-length|transfer-encoding|connection|keep-alive|upgrade|http2-settings|expect|te|trailer|accept-encoding|proxy-.*|(webhook|svix)-(id|timestamp|signature)|paybelt-(source|event-type))$/;

export function forwardedHeaders(
  webhook: Pick<WebhookEvent, 'headers' | 'source' | 'event_type'>,
): Record<string, string> {
  const kept = JSON.parse(webhook.headers) as Record<string, string>;
  const headers: Record<string, string> = { 'paybelt-source': webhook.source };
  for (const name in kept) if (!NOT_FORWARDED.test(name)) headers[name] = kept[name];
  // A type comes from the body, and may hold characters that a header cannot.
  if (webhook.event_type)
    headers['paybelt-event-type'] = webhook.event_type.replace(/[^ -~]+/gu, encodeURIComponent);
  return headers;
}
