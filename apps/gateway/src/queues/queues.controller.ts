import { Get, HttpCode, Param, Post } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import { AdminController, type List, ListOf, statsOfAllQueues } from '#platform';
import { QueueInspector } from '#queue';
import { QueueNamePipe } from './queue-name.pipe.js';
import { QueueView, toQueueView } from './queues.dto.js';

@AdminController('queues')
export class QueuesController {
  constructor(private readonly inspector: QueueInspector) {}

  @Get()
  @ApiOperation({ summary: 'List the queues with their counts and consumers' })
  @ApiOkResponse({ type: ListOf(QueueView) })
  async list(): Promise<List<QueueView>> {
    return { data: (await statsOfAllQueues(this.inspector)).map(toQueueView) };
  }

  @Post(':queue/pause')
  @HttpCode(200)
  @ApiOperation({ summary: 'Stop handing out messages; intake goes on' })
  @ApiOkResponse({ type: QueueView })
  async pause(@Param('queue', QueueNamePipe) queue: string): Promise<QueueView> {
    await this.inspector.pause(queue);
    return toQueueView(await this.inspector.stats(queue));
  }

  @Post(':queue/resume')
  @HttpCode(200)
  @ApiOperation({ summary: 'End a pause' })
  @ApiOkResponse({ type: QueueView })
  async resume(@Param('queue', QueueNamePipe) queue: string): Promise<QueueView> {
    await this.inspector.resume(queue);
    return toQueueView(await this.inspector.stats(queue));
  }
}
