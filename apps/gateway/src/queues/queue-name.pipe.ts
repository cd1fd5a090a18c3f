import { Injectable, type PipeTransform } from '@nestjs/common';
import { NotFoundError } from '#platform';
import { QueueInspector } from '#queue';

/** Refuses an unknown queue, since pausing a misspelt name would look like success. */
@Injectable()
export class QueueNamePipe implements PipeTransform<string> {
  constructor(private readonly inspector: QueueInspector) {}

  async transform(queue: string): Promise<string> {
    const queues = await this.inspector.queues();
    if (queues.includes(queue)) return queue;
    const message = `There is no queue "${queue}". The queues are: ${queues.join(', ') || 'none'}`;
    throw new NotFoundError(message, { quotesInput: true });
  }
}
