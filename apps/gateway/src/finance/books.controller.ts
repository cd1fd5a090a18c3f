import { Body, Get, HttpCode, Param, Post, Query, Req } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import type { FastifyRequest } from 'fastify';
import {
  Books,
  BooksView,
  CloseBooksDto,
  DisputeLists,
  DisputeQuery,
  ListedDispute,
  Payouts,
  PayoutView,
} from '#payments';
import { AdminController, noteInAudit, type Page, PageOf, PageQuery } from '#platform';

@AdminController('books')
export class BooksController {
  constructor(private readonly books: Books) {}

  @Get()
  @ApiOperation({ summary: 'Say what is closed' })
  @ApiOkResponse({ type: BooksView })
  state(): Promise<BooksView> {
    return this.books.state();
  }

  @Post('close')
  @HttpCode(200)
  @ApiOperation({ summary: 'Close the books through a day, for good' })
  @ApiOkResponse({ type: BooksView })
  close(@Body() closing: CloseBooksDto, @Req() request: FastifyRequest): Promise<BooksView> {
    noteInAudit(request, { through: closing.through });
    return this.books.close(closing);
  }
}

@AdminController('disputes')
export class DisputesController {
  constructor(private readonly disputes: DisputeLists) {}

  @Get()
  @ApiOperation({ summary: 'List disputes, newest first' })
  @ApiOkResponse({ type: PageOf(ListedDispute) })
  list(@Query() query: DisputeQuery): Promise<Page<ListedDispute>> {
    return this.disputes.page(query);
  }
}

@AdminController('payouts')
export class PayoutsController {
  constructor(private readonly payouts: Payouts) {}

  @Get()
  @ApiOperation({ summary: 'List payouts, newest first' })
  @ApiOkResponse({ type: PageOf(PayoutView) })
  list(@Query() query: PageQuery): Promise<Page<PayoutView>> {
    return this.payouts.page(query);
  }

  @Get(':id')
  @ApiOperation({ summary: 'Read a payout, with what it is made of' })
  @ApiOkResponse({ type: PayoutView })
  get(@Param('id') id: string): Promise<PayoutView> {
    return this.payouts.get(id);
  }
}
