import { Get, Query } from '@nestjs/common';
import { ApiOkResponse, ApiOperation, ApiProperty } from '@nestjs/swagger';
import { LessThan } from 'typeorm';
import { AdminController, AuditEntry, Database } from '#platform';
import { DEFAULT_PAGE_SIZE, PageQuery } from './page.dto.js';

class AuditEntryView implements AuditEntry {
  @ApiProperty() id!: string;
  @ApiProperty() at!: Date;
  @ApiProperty({ description: 'The public name of the key.', example: 'key_1a2b3c4d' }) operator!: string;
  @ApiProperty() method!: string;
  @ApiProperty() path!: string;
  @ApiProperty({ type: String, nullable: true }) body!: string | null;
  @ApiProperty() request_id!: string;
  @ApiProperty({ type: Number, nullable: true }) status!: number | null;
}

class AuditPage {
  @ApiProperty({ type: [AuditEntryView] }) data!: AuditEntryView[];
  @ApiProperty({ type: String, nullable: true }) next_cursor!: string | null;
}

@AdminController('audit')
export class AuditController {
  constructor(private readonly database: Database) {}

  @Get()
  @ApiOperation({ summary: 'List the changes asked for through the admin API, newest first' })
  @ApiOkResponse({ type: AuditPage })
  async list(@Query() { cursor, limit = DEFAULT_PAGE_SIZE }: PageQuery): Promise<AuditPage> {
    const where = cursor ? { id: LessThan(cursor) } : {};
    const entries = await this.database.run((manager) =>
      manager.find(AuditEntry, { where, order: { id: 'DESC' }, take: limit + 1 }),
    );
    return {
      data: entries.slice(0, limit),
      next_cursor: entries.length > limit ? entries[limit - 1].id : null,
    };
  }
}
