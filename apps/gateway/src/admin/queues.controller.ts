import { Body, Get, HttpCode, Param, Post, Query } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import {
  AdminController,
  type DeadLetterChoice,
  Problem,
  type QueueInspector,
  type QueueStats,
  RedisQueueClient,
  statsOfAllQueues,
} from '#platform';
import { DEFAULT_PAGE_SIZE } from './page.dto.js';
import {
  CauseList,
  CountView,
  DeadLetterChoiceDto,
  DeadLetterPage,
  DeadLetterQuery,
  QueueList,
  QueueView,
} from './queues.dto.js';

@AdminController('queues')
export class QueuesController {
  private readonly inspector: QueueInspector;

  constructor(client: RedisQueueClient) {
    this.inspector = client.inspector;
  }

  @Get()
  @ApiOperation({ summary: 'List the queues with their counts and consumers' })
  @ApiOkResponse({ type: QueueList })
  async list(): Promise<QueueList> {
    return { data: (await statsOfAllQueues(this.inspector)).map(viewOf) };
  }

  @Post(':queue/pause')
  @HttpCode(200)
  @ApiOperation({ summary: 'Stop handing out messages; intake goes on' })
  @ApiOkResponse({ type: QueueView })
  async pause(@Param('queue') queue: string): Promise<QueueView> {
    await this.inspector.pause(await this.known(queue));
    return viewOf(await this.inspector.stats(queue));
  }

  @Post(':queue/resume')
  @HttpCode(200)
  @ApiOperation({ summary: 'End a pause' })
  @ApiOkResponse({ type: QueueView })
  async resume(@Param('queue') queue: string): Promise<QueueView> {
    await this.inspector.resume(await this.known(queue));
    return viewOf(await this.inspector.stats(queue));
  }

  @Get(':queue/causes')
  @ApiOperation({ summary: 'Group the dead letters by cause, largest group first' })
  @ApiOkResponse({ type: CauseList })
  async causes(@Param('queue') queue: string): Promise<CauseList> {
    return { data: await this.inspector.causes(await this.known(queue)) };
  }

  @Get(':queue/dead-letters')
  @ApiOperation({ summary: 'List the dead letters, newest first' })
  @ApiOkResponse({ type: DeadLetterPage })
  async deadLetters(
    @Param('queue') queue: string,
    @Query() { cause, cursor, limit = DEFAULT_PAGE_SIZE }: DeadLetterQuery,
  ): Promise<DeadLetterPage> {
    const page = await this.inspector.deadLetters(await this.known(queue), { cause, cursor, limit });
    const data = page.letters.map(({ id, failedAt, enqueuedAt, ...rest }) => ({
      id,
      failed_at: new Date(failedAt),
      enqueued_at: new Date(enqueuedAt),
      ...rest,
    }));
    return { data, next_cursor: page.nextCursor };
  }

  @Post(':queue/dead-letters/replay')
  @HttpCode(200)
  @ApiOperation({ summary: 'Put dead letters back on their queue, with all their attempts' })
  @ApiOkResponse({ type: CountView })
  async replay(@Param('queue') queue: string, @Body() choice: DeadLetterChoiceDto): Promise<CountView> {
    return { count: await this.inspector.replay(await this.known(queue), onlyOne(choice)) };
  }

  @Post(':queue/dead-letters/discard')
  @HttpCode(200)
  @ApiOperation({ summary: 'Delete dead letters for good' })
  @ApiOkResponse({ type: CountView })
  async discard(@Param('queue') queue: string, @Body() choice: DeadLetterChoiceDto): Promise<CountView> {
    return { count: await this.inspector.discard(await this.known(queue), onlyOne(choice)) };
  }

  // Pausing a misspelt name would look like success.
  private async known(queue: string): Promise<string> {
    const queues = await this.inspector.queues();
    if (queues.includes(queue)) return queue;
    throw new Problem(404, `There is no queue "${queue}". The queues are: ${queues.join(', ') || 'none'}`);
  }
}

function viewOf({ oldestAgeMs, ...stats }: QueueStats): QueueView {
  return { ...stats, oldest_age_ms: oldestAgeMs };
}

function onlyOne(choice: DeadLetterChoiceDto): DeadLetterChoice {
  const given = Object.entries(choice).filter(([, value]) => value !== null);
  if (given.length !== 1) throw new Problem(400, 'Send exactly one of "ids", "cause" and "all"');
  return Object.fromEntries(given) as DeadLetterChoice;
}
