import type { RedisQueueClient } from '#platform';

export const OUTBOUND_CHANNEL = 'outbound';

/** What has changed in MySQL: a feed has grown, or an endpoint or its deliveries were changed. */
export type OutboundNews = 'events' | 'webhooks' | 'endpoints';

/** Tells every processor. They also look by themselves twice a second, so a lost notice costs only that time. */
export function announce(queue: RedisQueueClient, news: OutboundNews): void {
  queue.notify(OUTBOUND_CHANNEL, news).catch(() => undefined);
}
