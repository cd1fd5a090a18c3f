import { Get, Query } from '@nestjs/common';
import { ApiOkResponse, ApiOperation, ApiProperty, ApiPropertyOptional } from '@nestjs/swagger';
import { IsOptional, Matches } from 'class-validator';
import {
  AdminController,
  AuditEntry,
  Database,
  type Page,
  PageOf,
  PageQuery,
  readKeysetPage,
} from '#platform';

class AuditEntryView implements AuditEntry {
  @ApiProperty() id!: string;
  @ApiProperty() at!: Date;
  @ApiProperty({ example: 'support' }) client!: string;
  @ApiProperty({ description: 'The public name of the key.', example: 'key_1a2b3c4d' }) operator!: string;
  @ApiProperty() method!: string;
  @ApiProperty() path!: string;
  @ApiProperty({ type: String, nullable: true }) body!: string | null;
  @ApiProperty() request_id!: string;
  @ApiProperty({ type: Number, nullable: true }) status!: number | null;
  @ApiProperty({ type: 'object', nullable: true, additionalProperties: true, example: { deleted: 12 } })
  details!: AuditEntry['details'];
}

class AuditQuery extends PageQuery {
  @ApiPropertyOptional({ description: "Only this client's entries." })
  @IsOptional()
  @Matches(/^\w{1,32}$/, { message: "client must be a client's name" })
  client?: string;
}

@AdminController('audit')
export class AuditController {
  constructor(private readonly database: Database) {}

  @Get()
  @ApiOperation({ summary: 'List the changes of money, admin changes and exports, newest first' })
  @ApiOkResponse({ type: PageOf(AuditEntryView) })
  list(@Query() query: AuditQuery): Promise<Page<AuditEntryView>> {
    const where = query.client ? { client: query.client.toLowerCase() } : {};
    return this.database.run((manager) =>
      readKeysetPage(manager.createQueryBuilder(AuditEntry, 'entry').where(where), query, ['id']),
    );
  }
}
