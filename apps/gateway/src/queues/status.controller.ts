import { Get, Query } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import { AdminController, type List, ListOf } from '#platform';
import { QueueHistory } from './queue-history.js';
import { HistoryPointView, HistoryQuery, SystemStatusView } from './status.dto.js';
import { SystemStatus } from './system-status.js';

@AdminController('status')
export class StatusController {
  constructor(
    private readonly status: SystemStatus,
    private readonly history: QueueHistory,
  ) {}

  @Get()
  @ApiOperation({ summary: 'Say what is wrong now. It answers while Redis or MySQL is down' })
  @ApiOkResponse({ type: SystemStatusView })
  show(): Promise<SystemStatusView> {
    return this.status.check();
  }

  @Get('history')
  @ApiOperation({
    summary: "Give the queues' rates, backlog and age over the last hour or day, oldest first",
  })
  @ApiOkResponse({ type: ListOf(HistoryPointView) })
  async showHistory(@Query() { period = 'hour', queue }: HistoryQuery): Promise<List<HistoryPointView>> {
    return { data: await this.history.read(period, queue) };
  }
}
