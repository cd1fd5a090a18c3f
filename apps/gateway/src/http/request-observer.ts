import { Injectable, Logger } from '@nestjs/common';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { logLevel, Metrics, MonitoringServer, Settings, Tracing } from '#platform';
import { timeRequests } from './request-durations.js';
import { traceRequests } from './request-spans.js';

/** Names, traces, times and logs requests. What is switched off adds no hook. */
@Injectable()
export class RequestObserver {
  private readonly logger = new Logger('Request');

  constructor(
    private readonly settings: Settings,
    private readonly metrics: Metrics,
    private readonly monitoring: MonitoringServer,
    private readonly tracing: Tracing,
  ) {}

  attach(fastify: FastifyInstance): void {
    fastify.addHook('onRequest', (request, reply, done) => {
      void reply.header('x-request-id', request.id);
      done();
    });
    if (this.tracing.isOn) traceRequests(fastify, this.tracing.tracer);
    if (this.monitoring.isOn) timeRequests(fastify, this.metrics);
    if (logLevel(this.settings) === 'debug') {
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
      key: request.operator,
      method: request.method,
      route: request.routeOptions.url,
      status: reply.statusCode,
      duration_ms: Math.round(reply.elapsedTime * 10) / 10,
    });
  }
}
