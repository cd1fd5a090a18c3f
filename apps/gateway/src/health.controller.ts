import { Controller, Get } from '@nestjs/common';
import { ApiOkResponse, ApiOperation, ApiTags } from '@nestjs/swagger';
import { Access, Problem, Readiness, type ReadinessReport, RedisQueueClient } from '#platform';

@ApiTags('Health')
@Controller('health')
export class HealthController {
  constructor(
    private readonly readiness: Readiness,
    queue: RedisQueueClient,
  ) {
    readiness.require('redis', () => queue.ping());
  }

  @Get('live')
  @Access('public')
  @ApiOperation({ summary: 'Check that the gateway is running' })
  @ApiOkResponse({ description: 'The process answers.' })
  live(): { status: 'live' } {
    return { status: 'live' };
  }

  @Get('ready')
  @Access('public')
  @ApiOperation({ summary: 'Check that the gateway can accept' })
  @ApiOkResponse({ description: 'Payments can be accepted. That takes Redis, and not MySQL.' })
  async ready(): Promise<ReadinessReport> {
    const report = await this.readiness.report();
    if (report.status === 'ready') return report;
    const detail = report.checks.redis === 'up' ? 'The gateway is stopping' : 'Redis is unreachable or full';
    throw new Problem(503, detail, { headers: { 'retry-after': '1' } });
  }
}
