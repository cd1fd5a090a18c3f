import { Controller, Get, Query } from '@nestjs/common';
import { ApiOkResponse, ApiOperation, ApiTags } from '@nestjs/swagger';
import { PaymentLists, type PaymentView, toSelection, toView } from '#payments';
import { Access, type ApiClient, CurrentClient, type Page, PageOf, readPage } from '#platform';
import { StoredPayment } from '../payments/responses.js';
import { ApiMetadataFilter, PaymentListQuery } from './queries.dto.js';

@ApiTags('Payments')
@Controller('payments')
export class PaymentListController {
  constructor(private readonly lists: PaymentLists) {}

  @Get()
  @Access('app', 'viewer')
  @ApiOperation({ summary: 'List stored payments, newest first' })
  @ApiMetadataFilter()
  @ApiOkResponse({ type: PageOf(StoredPayment) })
  list(@Query() query: PaymentListQuery, @CurrentClient() client: ApiClient): Promise<Page<PaymentView>> {
    return readPage(query, {
      read: (take) => this.lists.page(toSelection(query, client), take, query.cursor),
      cursorOf: ({ id }) => id,
      toItem: toView,
    });
  }
}
