import { Controller } from '@nestjs/common';
import { Ctx, EventPattern, Payload } from '@nestjs/microservices';
import { QueueContext } from '#platform';
import { type WebhookChore, WEBHOOK_CHORES_QUEUE } from '#topology';
import { Pruner, Replayer } from '#webhooks';

@Controller()
export class ChoresListener {
  constructor(
    private readonly pruner: Pruner,
    private readonly replayer: Replayer,
  ) {}

  @EventPattern<string>(WEBHOOK_CHORES_QUEUE, { concurrency: 1, dedupeWindow: 3_600_000 })
  async doChore(@Payload() work: WebhookChore, @Ctx() context: QueueContext): Promise<void> {
    switch (work.chore) {
      case 'replay':
        return this.replayer.step(work, context.message.id);
      case 'prune':
        if (await this.pruner.step()) context.snooze(1);
        return;
      default:
        // Retried, so that during a deploy a newer replica gets it.
        throw new Error('This release does not know the chore');
    }
  }
}
