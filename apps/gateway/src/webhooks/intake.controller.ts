import { Controller, Get, HttpCode, Logger, Post, Res } from '@nestjs/common';
import { ApiOperation, ApiParam, ApiResponse, type ApiResponseOptions, ApiTags } from '@nestjs/swagger';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { Access, Metrics, Problem, RawBody } from '#platform';
import {
  type RejectionReason,
  type Source,
  WebhookIntake,
  WebhookRejection,
  WebhookSources,
} from '#webhooks';

const STATUS_OF: Record<RejectionReason, number> = {
  signature: 401,
  timestamp: 401,
  missing_header: 401,
  malformed: 401,
  browser: 403,
  too_slow: 408,
  too_large: 413,
  busy: 503,
  certificate: 503,
};

const PING = 'Answer a ping, or receive a webhook whose data is in the query';

const ACCEPTED: ApiResponseOptions = {
  status: 200,
  description:
    'The webhook is durable, or was already. Some schemes answer with the text that their sender expects',
  content: {
    'application/json': {
      schema: { type: 'object', required: ['id'], properties: { id: { type: 'string' } } },
    },
    'text/plain': { schema: { type: 'string' } },
  },
};

@ApiTags('Webhooks')
@ApiResponse({ status: 401, description: 'The signature is missing, wrong or too old' })
@ApiResponse({ status: 404, description: 'No such source is configured' })
@ApiResponse({ status: 413, description: 'The body is larger than 25 MiB' })
@Access('public')
@Controller()
export class IntakeController {
  private readonly logger = new Logger('Webhooks');
  private readonly loggedAt = new Map<string, number>();
  private readonly accepted;
  private readonly rejected;

  constructor(
    private readonly intake: WebhookIntake,
    private readonly sources: WebhookSources,
    metrics: Metrics,
  ) {
    this.accepted = metrics.counter('paybelt_webhooks_accepted_total', 'Webhooks answered with 200', [
      'source',
    ]);
    this.rejected = metrics.counter('paybelt_webhooks_rejected_total', 'Webhooks refused', [
      'source',
      'reason',
    ]);
  }

  @ApiOperation({ summary: "Receive a webhook, signed in its source's scheme" })
  @ApiParam({ name: 'source', type: String })
  @ApiResponse(ACCEPTED)
  @RawBody()
  @HttpCode(200)
  @Post('webhooks/:source')
  receive(@Res() reply: FastifyReply): Promise<void> {
    return this.accept(reply);
  }

  @ApiOperation({ summary: PING })
  @ApiParam({ name: 'source', type: String })
  @ApiResponse(ACCEPTED)
  @RawBody()
  @Get('webhooks/:source')
  ping(@Res() reply: FastifyReply): Promise<void> {
    return this.accept(reply);
  }

  @ApiOperation({ summary: 'Receive a webhook for the source "default"' })
  @ApiResponse(ACCEPTED)
  @RawBody()
  @HttpCode(200)
  @Post('webhook')
  receiveDefault(@Res() reply: FastifyReply): Promise<void> {
    return this.accept(reply);
  }

  @ApiOperation({ summary: `${PING}, for the source "default"` })
  @ApiResponse(ACCEPTED)
  @RawBody()
  @Get('webhook')
  pingDefault(@Res() reply: FastifyReply): Promise<void> {
    return this.accept(reply);
  }

  /** Sends the answer itself, because Nest's handling of a returned value keeps each request in memory for long. */
  private async accept(reply: FastifyReply): Promise<void> {
    const { request } = reply;
    const source = this.sources.find((request.params as { source?: string }).source ?? 'default');
    if (!source) {
      throw new Problem(404, 'No webhook source has this name. A WEBHOOK_SOURCE_<NAME> setting adds one');
    }
    try {
      const { stored, answer } = await this.intake.accept(source, request.raw);
      if (stored) this.accepted.inc({ source: source.name });
      void reply.send(answer);
    } catch (error) {
      throw error instanceof WebhookRejection ? this.report(source, error, request) : error;
    }
  }

  private report({ name: source }: Source, rejection: WebhookRejection, request: FastifyRequest): Problem {
    const { reason, message } = rejection;
    this.rejected.inc({ source, reason });
    // Anyone can cause a rejection, so the log gets one of each kind a second.
    const kind = `${source} ${reason}`;
    if (performance.now() - (this.loggedAt.get(kind) ?? -Infinity) >= 1000) {
      this.loggedAt.set(kind, performance.now());
      this.logger.warn('Webhook rejected', { source, reason, detail: message, request_id: request.id });
    }
    const status = STATUS_OF[reason];
    return new Problem(status, message, status === 503 ? { headers: { 'retry-after': '5' } } : {});
  }
}
