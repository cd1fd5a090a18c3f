import { Controller } from '@nestjs/common';
import { Ctx, EventPattern } from '@nestjs/microservices';
import { PermanentError, QueueContext, RedisQueueClient } from '#queue';

export const REFUSING_QUEUE = 'refunds';

/** Makes a dead letter of each message, with the message's `error` as its cause, until it is mended. */
@Controller()
export class RefusingListener {
  isMended = false;
  readonly handled: unknown[] = [];

  @EventPattern(REFUSING_QUEUE, { batch: 1000 })
  handle(@Ctx() { messages }: QueueContext) {
    for (const message of messages) {
      if (this.isMended) this.handled.push(message.data);
      else message.fail(new PermanentError((message.data as { error: string }).error));
    }
  }
}

/** Takes the number of dead letters to make for each error. */
export async function deadLetter(client: RedisQueueClient, counts: Record<string, number>) {
  for (const [error, length] of Object.entries(counts)) {
    await client.enqueueAll(
      REFUSING_QUEUE,
      Array.from({ length }, (_, number) => ({ error, number })),
    );
  }
  await client.inspector.untilIdle(REFUSING_QUEUE);
}

/** Puts the queue and its listener back to their first state, once any replayed letters have been tried. */
export async function clearDeadLetters(client: RedisQueueClient, listener: RefusingListener) {
  await client.inspector.untilIdle(REFUSING_QUEUE);
  await client.inspector.discard(REFUSING_QUEUE, { all: true });
  listener.isMended = false;
  listener.handled.length = 0;
}
