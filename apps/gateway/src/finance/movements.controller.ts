import { Get, Query, type StreamableFile } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import {
  Books,
  csvChunks,
  MovementFilter,
  MovementListQuery,
  MovementLists,
  MovementSums,
  MovementSumsQuery,
  MovementSumView,
  MovementView,
} from '#payments';
import { AdminController, Audited, type List, ListOf, type Page, PageOf, parsePeriod } from '#platform';
import { ApiCsvResponse, csvFile } from './csv-file.js';

/** All but `payout`, which can be filled in after its movement's period was closed. */
const UNCHANGING_COLUMNS: (keyof MovementView)[] = [
  'id',
  'kind',
  'amount',
  'currency',
  'booked_at',
  'payment',
  'payment_ref_no',
  'payment_mode',
  'provider',
  'client',
];

@AdminController('movements')
export class MovementsController {
  constructor(
    private readonly lists: MovementLists,
    private readonly movementSums: MovementSums,
    private readonly books: Books,
  ) {}

  @Get()
  @ApiOperation({ summary: 'List each time that money moved, newest first' })
  @ApiOkResponse({ type: PageOf(MovementView) })
  list(@Query() query: MovementListQuery): Promise<Page<MovementView>> {
    return this.lists.page(query);
  }

  @Get('sums')
  @ApiOperation({ summary: 'Sum up movements by currency, and by any other groups' })
  @ApiOkResponse({ type: ListOf(MovementSumView) })
  async sums(@Query() query: MovementSumsQuery): Promise<List<MovementSumView>> {
    return { data: await this.movementSums.read(query) };
  }

  @Get('export')
  @Audited()
  @ApiOperation({ summary: 'Export movements as CSV, newest first' })
  @ApiCsvResponse()
  async export(@Query() filter: MovementFilter): Promise<StreamableFile> {
    const { end, zone } = parsePeriod(filter);
    const columns = UNCHANGING_COLUMNS.concat((await this.books.isClosedUntil(end)) ? [] : ['payout']);
    return csvFile('movements.csv', csvChunks(this.lists.pages(filter), columns, zone));
  }
}
