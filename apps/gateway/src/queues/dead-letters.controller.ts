import { Body, Get, HttpCode, Param, Post, Query, Req } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import type { FastifyRequest } from 'fastify';
import {
  AdminController,
  type ApiClient,
  CurrentClient,
  DEFAULT_PAGE_SIZE,
  InvalidInputError,
  noteInAudit,
  type Page,
  PageOf,
} from '#platform';
import { type DeadLetterChoice, QueueInspector } from '#queue';
import { hideClientSecrets } from '#webhooks';
import {
  CauseSummaryView,
  DeadLetterChoiceDto,
  DeadLetterQuery,
  DeadLetterView,
} from './dead-letters.dto.js';
import { QueueNamePipe } from './queue-name.pipe.js';
import { CountView } from './queues.dto.js';

@AdminController('queues/:queue')
export class DeadLettersController {
  constructor(private readonly inspector: QueueInspector) {}

  @Get('causes')
  @ApiOperation({ summary: 'Group the dead letters by cause, largest group first' })
  @ApiOkResponse({ type: CauseSummaryView })
  async causes(@Param('queue', QueueNamePipe) queue: string): Promise<CauseSummaryView> {
    const { causes, totalCauses, dead, asOf } = await this.inspector.causeSummary(queue);
    const data = causes.map(({ cause, label, labelCut, count }) => ({
      cause,
      label,
      label_cut: labelCut,
      count,
    }));
    return { data, total_causes: totalCauses, dead, as_of: asOf };
  }

  @Get('dead-letters')
  @ApiOperation({ summary: 'List the dead letters, newest first' })
  @ApiOkResponse({ type: PageOf(DeadLetterView) })
  async list(
    @Param('queue', QueueNamePipe) queue: string,
    @Query() { cause, cursor, limit = DEFAULT_PAGE_SIZE }: DeadLetterQuery,
    @CurrentClient() { role }: ApiClient,
  ): Promise<Page<DeadLetterView>> {
    const { letters, nextCursor } = await this.inspector.deadLetters(queue, { cause, cursor, limit });
    const data = letters.map((letter) => ({
      id: letter.id,
      failed_at: new Date(letter.failedAt),
      enqueued_at: new Date(letter.enqueuedAt),
      attempts: letter.attempts,
      error: letter.error,
      cause: letter.cause,
      bytes: letter.bytes,
      // A provider's webhook can hold the secret with which a browser finishes a payment.
      preview: role === 'admin' ? letter.preview : hideClientSecrets(letter.preview),
      preview_cut: letter.previewCut,
      payload_lost: letter.payloadLost,
    }));
    return { data, next_cursor: nextCursor };
  }

  @Post('dead-letters/replay')
  @HttpCode(200)
  @ApiOperation({ summary: 'Put dead letters back on their queue, with all their attempts' })
  @ApiOkResponse({ type: CountView })
  async replay(
    @Param('queue', QueueNamePipe) queue: string,
    @Body() body: DeadLetterChoiceDto,
    @Req() request: FastifyRequest,
  ): Promise<CountView> {
    const count = await this.inspector.replay(queue, toChoice(body)).catch(blameAsOf);
    noteInAudit(request, { replayed: count });
    return { count };
  }

  @Post('dead-letters/discard')
  @HttpCode(200)
  @ApiOperation({ summary: 'Delete dead letters for good' })
  @ApiOkResponse({ type: CountView })
  async discard(
    @Param('queue', QueueNamePipe) queue: string,
    @Body() body: DeadLetterChoiceDto,
    @Req() request: FastifyRequest,
  ): Promise<CountView> {
    const count = await this.inspector.discard(queue, toChoice(body)).catch(blameAsOf);
    noteInAudit(request, { deleted: count });
    return { count };
  }
}

function toChoice({ ids, cause, all, as_of }: DeadLetterChoiceDto): DeadLetterChoice {
  if ([ids, cause, all].filter(Boolean).length !== 1) {
    throw new InvalidInputError('Send exactly one of "ids", "cause" and "all"');
  }
  const asOf = as_of ?? undefined;
  if (ids) return { ids };
  return cause ? { cause, asOf } : { all: true, asOf };
}

/** Only the queue knows whether an `as_of` is one of its own. */
function blameAsOf(error: unknown): never {
  throw error instanceof RangeError
    ? new InvalidInputError("as_of must be the as_of of the queue's causes")
    : error;
}
