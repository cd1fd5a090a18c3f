import { Get, HttpCode, Param, Post } from '@nestjs/common';
import { ApiOkResponse, ApiOperation, ApiResponse } from '@nestjs/swagger';
import { Providers, SuspectPeriods, SuspectPeriodView, toSuspectPeriodView } from '#payments';
import { AdminController, type List, ListOf } from '#platform';

@AdminController('suspect-periods')
export class SuspectPeriodsController {
  constructor(
    private readonly periods: SuspectPeriods,
    private readonly providers: Providers,
  ) {}

  @Get()
  @ApiOperation({
    summary: 'List the times of which commits may be lost: the open ones first, and at most 1,000',
  })
  @ApiOkResponse({ type: ListOf(SuspectPeriodView) })
  async list(): Promise<List<SuspectPeriodView>> {
    return { data: (await this.periods.list()).map((period) => toSuspectPeriodView(period, this.providers)) };
  }

  @Post(':id/close')
  @HttpCode(200)
  @ApiOperation({ summary: 'Close a suspect period, once all that it asks for is done' })
  @ApiOkResponse({ type: SuspectPeriodView })
  @ApiResponse({ status: 404, description: 'No suspect period has this id' })
  async close(@Param('id') id: string): Promise<SuspectPeriodView> {
    return toSuspectPeriodView(await this.periods.close(id.trim()), this.providers);
  }
}
