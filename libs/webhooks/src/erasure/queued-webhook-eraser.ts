import { Injectable } from '@nestjs/common';
import { messagesIn, Providers, replaceCopies } from '#payments';
import { RedisQueueClient } from '#platform';
import { providerEventsQueue, WEBHOOKS_EXCHANGE, WEBHOOKS_QUEUE } from '#topology';
import { WebhookLog } from '../inbound/webhook-log.js';
import { WebhookPublisher } from '../inbound/webhook-publisher.js';
import { names } from './redacted-ids.js';

/** Erases the copies of received webhooks that lie in Redis. */
@Injectable()
export class QueuedWebhookEraser {
  constructor(
    private readonly queue: RedisQueueClient,
    private readonly log: WebhookLog,
    private readonly publisher: WebhookPublisher,
    private readonly providers: Providers,
  ) {}

  /** Gives the subscriptions' copies what their erased rows now hold. False if a copy may be left. */
  async eraseCopies(webhookIds: string[]): Promise<boolean> {
    if (webhookIds.length === 0) return true;
    // A publisher may still hold a page that it read before the rows were erased.
    await this.publisher.untilSent();
    const { inspector } = this.queue;
    const webhooks = await this.log.findByIds(webhookIds);
    const ofProviders = this.providers.all.map(({ name }) => providerEventsQueue(name));
    let isClean = true;
    for (const { queue } of await inspector.bindings(WEBHOOKS_EXCHANGE)) {
      // A provider has yet to read what waits for it, which may be word of a refund or a dispute.
      const unread = ofProviders.includes(queue) ? await this.unreadIn(queue, webhookIds) : [];
      const erasable = webhooks.filter(({ id }) => !unread.includes(id));
      if (!(await replaceCopies(inspector, queue, erasable)) || unread.length > 0) isClean = false;
    }
    return isClean;
  }

  /** Discards the webhooks that could not be stored and that name one of these ids. */
  async discardUnstored(ids: string[]): Promise<void> {
    const { inspector } = this.queue;
    for await (const { id, preview, previewCut } of messagesIn(inspector, WEBHOOKS_QUEUE, ['dead'])) {
      const body = Buffer.from(
        previewCut ? ((await inspector.deadPayload(WEBHOOKS_QUEUE, id)) ?? '') : preview,
      );
      if (ids.some((each) => names({ body }, each))) await inspector.discard(WEBHOOKS_QUEUE, { ids: [id] });
    }
  }

  private async unreadIn(queue: string, ids: string[]): Promise<string[]> {
    const markers = await Promise.all(ids.map((id) => this.queue.lookup(queue, id)));
    return ids.filter((_, index) => markers[index]?.state === 'waiting');
  }
}
