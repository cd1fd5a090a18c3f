import { once } from 'node:events';
import { Readable } from 'node:stream';
import { Get, Query, StreamableFile } from '@nestjs/common';
import { ApiOperation, ApiProduces } from '@nestjs/swagger';
import {
  csvChunks,
  endOf,
  FilterQuery,
  type FoundPayment,
  PaymentLists,
  PaymentSearch,
  PeriodQuery,
  SearchQuery,
  startOf,
  type Total,
} from '#payments';
import { AdminController } from '#platform';

const DEFAULT_PERIOD_MS = 30 * 24 * 60 * 60_000;

@AdminController('payments')
export class ReportsController {
  constructor(
    private readonly searches: PaymentSearch,
    private readonly lists: PaymentLists,
  ) {}

  @Get('search')
  @ApiOperation({ summary: "Find payments by id, reference, idempotency key or provider's id" })
  async search(@Query() { q }: SearchQuery): Promise<{ data: FoundPayment[] }> {
    return { data: await this.searches.find(q) };
  }

  @Get('totals')
  @ApiOperation({ summary: 'Total by UTC day, currency and status; by default for the last 31 days' })
  async totals(@Query() { from, to }: PeriodQuery): Promise<{ data: Total[] }> {
    const last = to ? endOf(to) : new Date();
    const first = from ? startOf(from) : new Date(last.getTime() - DEFAULT_PERIOD_MS);
    return { data: await this.lists.totals(first, last) };
  }

  @Get('export')
  @ApiOperation({ summary: 'Export payments as CSV, newest first' })
  @ApiProduces('text/csv')
  async export(@Query() filter: FilterQuery): Promise<StreamableFile> {
    const csv = Readable.from(csvChunks(this.lists.pages(filter)), { objectMode: false });
    // An error before the first byte can still be an answer of its own. A later one cuts the download short.
    await once(csv, 'readable');
    return new StreamableFile(csv, {
      type: 'text/csv; charset=utf-8',
      disposition: 'attachment; filename="payments.csv"',
    });
  }
}
