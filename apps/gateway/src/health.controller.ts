import { Controller, Get } from '@nestjs/common';
import { ApiOkResponse, ApiOperation, ApiProperty, ApiResponse, ApiTags } from '@nestjs/swagger';
import { Access, Readiness, type ReadinessReport, RedisQueueClient, UnavailableError } from '#platform';
import { PAYMENTS_QUEUE } from '#topology';

class Liveness {
  @ApiProperty({ enum: ['live'] }) status!: 'live';
}

class ReadinessView implements ReadinessReport {
  @ApiProperty({ enum: ['ready'] }) status!: 'ready';
  @ApiProperty({ type: 'object', additionalProperties: { type: 'string', enum: ['up'] } })
  checks!: ReadinessReport['checks'];
}

@ApiTags('Health')
@Controller('health')
export class HealthController {
  constructor(
    private readonly readiness: Readiness,
    queue: RedisQueueClient,
  ) {
    // Webhooks are refused sooner than payments, which is no reason for a load balancer to turn payments away.
    readiness.require('redis', () => queue.ping([PAYMENTS_QUEUE]));
  }

  @Get('live')
  @Access('public')
  @ApiOperation({ summary: 'Check that the gateway is running' })
  @ApiOkResponse({ type: Liveness, description: 'The process answers.' })
  live(): Liveness {
    return { status: 'live' };
  }

  @Get('ready')
  @Access('public')
  @ApiOperation({ summary: 'Check that the gateway can accept' })
  @ApiOkResponse({
    type: ReadinessView,
    description: 'A payment would be accepted. That takes Redis, and not MySQL.',
  })
  @ApiResponse({ status: 503, description: 'It would not, or the gateway is stopping.' })
  async ready(): Promise<ReadinessReport> {
    const report = await this.readiness.report();
    if (report.status === 'ready') return report;
    const failing = Object.keys(report.checks).filter((check) => report.checks[check] === 'down');
    if (failing.length === 0) throw new UnavailableError('The gateway is stopping');
    const fault = failing.includes('redis')
      ? 'Redis would not accept a payment now'
      : `The check "${failing[0]}" fails`;
    throw new UnavailableError(`${fault}; the gateway's log says why`);
  }
}
