import { Controller } from '@nestjs/common';
import { Ctx, EventPattern, Payload } from '@nestjs/microservices';
import { PaymentRedactor } from '#payments';
import { backoffDelay, QueueContext } from '#platform';
import { type RedactionRequest, REDACTIONS_QUEUE } from '#topology';

const TOO_EARLY_BACKOFF = { first: 100, max: 60_000 };

@Controller()
export class RedactionsListener {
  constructor(private readonly redactor: PaymentRedactor) {}

  @EventPattern<string>(REDACTIONS_QUEUE, { concurrency: 2, timeout: 300_000 })
  async redact(@Payload() { id }: RedactionRequest, @Ctx() context: QueueContext): Promise<void> {
    const isDone = await this.redactor.redact(id);
    if (!isDone) context.snooze(backoffDelay(context.message.snoozes + 1, TOO_EARLY_BACKOFF));
  }
}
