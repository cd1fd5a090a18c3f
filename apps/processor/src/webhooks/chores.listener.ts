import { Controller } from '@nestjs/common';
import { Ctx, EventPattern, Payload } from '@nestjs/microservices';
import { QueueContext } from '#platform';
import { type WebhookChore, WEBHOOK_CHORES_QUEUE } from '#topology';
import { WebhookChores } from '#webhooks';

@Controller()
export class ChoresListener {
  constructor(private readonly chores: WebhookChores) {}

  @EventPattern<string>(WEBHOOK_CHORES_QUEUE, { concurrency: 1, dedupeWindow: 0 })
  async doChore(@Payload() chore: WebhookChore, @Ctx() context: QueueContext): Promise<void> {
    const wait = await this.chores.step(chore);
    if (wait !== undefined) context.snooze(wait);
  }
}
