import { Controller, Get, Query } from '@nestjs/common';
import {
  ApiOkResponse,
  ApiOperation,
  ApiPropertyOptional,
  ApiResponse,
  ApiTags,
  PickType,
} from '@nestjs/swagger';
import { IsOptional, Matches } from 'class-validator';
import { EventReader } from '#payments';
import {
  Access,
  type ApiClient,
  CurrentClient,
  DEFAULT_PAGE_SIZE,
  PageQuery,
  Satisfies,
  topicMatcher,
} from '#platform';
import { EVENT_TYPES } from '#topology';
import { EventPage } from './responses.js';

class EventQuery extends PickType(PageQuery, ['limit']) {
  @ApiPropertyOptional({ description: 'The last `next_cursor`. By default the log is read from its start.' })
  @IsOptional()
  @Matches(/^\d{1,16}$/, { message: 'after must be the next_cursor of an earlier page' })
  after?: string;

  @ApiPropertyOptional({ description: 'Types or patterns, with commas between them', example: 'refund.*' })
  @IsOptional()
  @Satisfies(typeProblem)
  type?: string;
}

@ApiTags('Events')
@Access('app', 'viewer')
@Controller('events')
export class EventsController {
  constructor(private readonly reader: EventReader) {}

  @Get()
  @ApiOperation({ summary: 'Read the event log, oldest first' })
  @ApiOkResponse({ type: EventPage })
  @ApiResponse({ status: 503, description: 'MySQL is down' })
  async list(
    @Query() { after, limit, type }: EventQuery,
    @CurrentClient() client: ApiClient,
  ): Promise<EventPage> {
    const { events, cursor, hasMore } = await this.reader.read({
      after,
      limit: limit ?? DEFAULT_PAGE_SIZE,
      types: type?.split(',').flatMap(typesMatching),
      client: client.ownPaymentsOnly ? client.name : undefined,
    });
    return { data: events, next_cursor: cursor, has_more: hasMore };
  }
}

function typesMatching(text: string): string[] {
  const pattern = text.trim().toLowerCase();
  return EVENT_TYPES.filter(topicMatcher([pattern === '*' ? '#' : pattern]));
}

/** A misspelt type would give an empty log for ever, so it is refused. */
function typeProblem(value: unknown): string | undefined {
  const isUsable = (pattern: string): boolean => pattern.length <= 40 && typesMatching(pattern).length > 0;
  const isValid = typeof value === 'string' && value.length <= 1000 && value.split(',').every(isUsable);
  return isValid ? undefined : `must match one of: ${EVENT_TYPES.join(', ')}`;
}
