import { Injectable, Logger } from '@nestjs/common';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { Metrics, MonitoringSettings, Tracing } from '#platform';
import { timeRequests } from './request-durations.js';
import { traceRequests } from './request-spans.js';

/** Names, traces, times and logs requests. What is switched off adds no hook. */
@Injectable()
export class RequestObserver {
  private readonly logger = new Logger('Request');

  constructor(
    private readonly settings: MonitoringSettings,
    private readonly metrics: Metrics,
    private readonly tracing: Tracing,
  ) {}

  attach(fastify: FastifyInstance): void {
    fastify.addHook('onRequest', (request, reply, done) => {
      void reply.header('x-request-id', request.id);
      done();
    });
    if (this.tracing.isOn) traceRequests(fastify, this.tracing.tracer);
    if (this.settings.port !== undefined) timeRequests(fastify, this.metrics);
    if (this.settings.logLevel === 'debug') {
      fastify.addHook('onResponse', (request, reply, done) => {
        this.log(request, reply);
        done();
      });
    }
  }

  // The route and not the URL, whose query may hold what an operator searched for.
  private log(request: FastifyRequest, reply: FastifyReply): void {
    const place = `${String(reply.getHeader('location'))} ${request.url.split('?')[0]}`;
    this.logger.debug('Answered', {
      request_id: request.id,
      payment_id: /\bpay_[0-9a-f]{40}\b/.exec(place)?.[0],
      client: request.client?.name,
      key: request.client?.keyName,
      method: request.method,
      route: request.routeOptions.url,
      status: reply.statusCode,
      duration_ms: Math.round(reply.elapsedTime * 10) / 10,
    });
  }
}
