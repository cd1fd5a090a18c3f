import { Get, Query, type StreamableFile } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import {
  csvChunks,
  EXPORTED_FIELDS,
  type FoundPayment,
  PaymentFilter,
  PaymentLists,
  PaymentSearch,
  PaymentTotals,
  toSelection,
  Total,
} from '#payments';
import {
  AdminController,
  type ApiClient,
  Audited,
  CurrentClient,
  type List,
  ListOf,
  type Page,
  parsePeriod,
  readPage,
} from '#platform';
import { ApiCsvResponse, csvFile } from './csv-file.js';
import { ApiMetadataFilter, SearchQuery, TotalsQuery } from './queries.dto.js';
import { FoundPaymentPage } from './responses.js';

@AdminController('payments')
export class ReportsController {
  constructor(
    private readonly searches: PaymentSearch,
    private readonly lists: PaymentLists,
    private readonly paymentTotals: PaymentTotals,
  ) {}

  @Get('search')
  @ApiOperation({ summary: 'Find payments by name, amount, reference, metadata, id or key' })
  @ApiOkResponse({ type: FoundPaymentPage })
  search(@Query() query: SearchQuery): Promise<Page<FoundPayment>> {
    return readPage(query, {
      read: (take) => this.searches.find(query.q, take, query.cursor),
      cursorOf: ({ id }) => id,
    });
  }

  @Get('totals')
  @ApiOperation({ summary: 'Total by day, currency and status; by default for the last 31 days' })
  @ApiOkResponse({ type: ListOf(Total) })
  async totals(@Query() query: TotalsQuery): Promise<List<Total>> {
    return {
      data: await this.paymentTotals.byDay(parsePeriod(query), { byMode: query.group_by !== undefined }),
    };
  }

  @Get('export')
  @Audited()
  @ApiOperation({ summary: 'Export payments as CSV, newest first' })
  @ApiMetadataFilter()
  @ApiCsvResponse()
  export(@Query() filter: PaymentFilter, @CurrentClient() client: ApiClient): Promise<StreamableFile> {
    const pages = this.lists.pages(toSelection(filter, client));
    return csvFile('payments.csv', csvChunks(pages, EXPORTED_FIELDS, parsePeriod(filter).zone));
  }
}
