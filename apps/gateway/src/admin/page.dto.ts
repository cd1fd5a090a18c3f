import { ApiPropertyOptional } from '@nestjs/swagger';
import { IsInt, IsOptional, Matches, Max, Min } from 'class-validator';

export const DEFAULT_PAGE_SIZE = 50;

export class PageQuery {
  @ApiPropertyOptional({ description: 'The `next_cursor` of the page before.' })
  @IsOptional()
  @Matches(/^[\w-]{1,4000}$/, { message: 'cursor must be the next_cursor of an earlier page' })
  cursor?: string;

  @ApiPropertyOptional({ minimum: 1, maximum: 1000, default: DEFAULT_PAGE_SIZE })
  @IsOptional()
  @Max(1000)
  @Min(1)
  @IsInt()
  limit?: number;
}
