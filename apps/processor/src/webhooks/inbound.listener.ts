import { Controller, type OnModuleInit } from '@nestjs/common';
import { Ctx, EventPattern } from '@nestjs/microservices';
import { DependencyDownError, freeBuffers, QueueContext, SettingError } from '#platform';
import { LARGE_WEBHOOK_BYTES, WEBHOOKS_QUEUE } from '#topology';
import { REQUIRED_PACKET_BYTES, WebhookSettings, WebhookStore } from '#webhooks';

/** With more bytes in flight, their copies make V8 run a full garbage collection for every few batches. */
const BATCH_BYTES = 2 ** 20;

@Controller()
export class InboundListener implements OnModuleInit {
  constructor(
    private readonly store: WebhookStore,
    private readonly settings: WebhookSettings,
  ) {}

  async onModuleInit(): Promise<void> {
    if (this.settings.sources.size === 0) return;
    const bytes = await this.store.packetBytes(1500).catch((error: unknown) => {
      // An outage must not stop the start, and the store checks again before each large body.
      if (error instanceof DependencyDownError) return Infinity;
      throw error;
    });
    if (bytes < REQUIRED_PACKET_BYTES) {
      throw new SettingError(
        'DATABASE_URL',
        `the server's max_allowed_packet is ${bytes} bytes, and webhook sources need ${REQUIRED_PACKET_BYTES / 2 ** 20}M or more`,
      );
    }
  }

  @EventPattern(WEBHOOKS_QUEUE, {
    batch: 1000,
    itemType: Object,
    // A batch costs as much as dozens of its rows, so under load it pays to wait for more.
    linger: 40,
    maxBytes: BATCH_BYTES,
  })
  async storeWebhooks(@Ctx() { messages }: QueueContext): Promise<void> {
    const largeBodies = messages.map(({ body }) => body).filter(({ length }) => length > LARGE_WEBHOOK_BYTES);
    await this.store.store(messages);
    if (largeBodies.length > 0) freeBuffers(largeBodies);
  }
}
