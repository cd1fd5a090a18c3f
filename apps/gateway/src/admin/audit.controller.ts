import { Get, Query } from '@nestjs/common';
import { ApiOkResponse, ApiOperation, ApiProperty } from '@nestjs/swagger';
import { LessThan } from 'typeorm';
import { AdminController, AuditEntry, Database, type Page, PageOf, PageQuery, readPage } from '#platform';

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
}

@AdminController('audit')
export class AuditController {
  constructor(private readonly database: Database) {}

  @Get()
  @ApiOperation({ summary: 'List the changes and exports asked for through the admin API, newest first' })
  @ApiOkResponse({ type: PageOf(AuditEntryView) })
  list(@Query() query: PageQuery): Promise<Page<AuditEntryView>> {
    const where = query.cursor ? { id: LessThan(query.cursor) } : {};
    return readPage(query, {
      read: (take) =>
        this.database.run((manager) => manager.find(AuditEntry, { where, order: { id: 'DESC' }, take })),
      cursorOf: ({ id }) => id,
    });
  }
}
