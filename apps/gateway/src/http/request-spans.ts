import { propagation, ROOT_CONTEXT, SpanKind, SpanStatusCode, type Tracer } from '@opentelemetry/api';
import type { FastifyInstance } from 'fastify';

export function traceRequests(fastify: FastifyInstance, tracer: Tracer): void {
  fastify.addHook('onRequest', (request, reply, done) => {
    const { url: route = '' } = request.routeOptions;
    if (route.startsWith('/health/')) return done();
    const attributes = {
      'http.request.method': request.method,
      'http.route': route,
      'paybelt.request_id': request.id,
    };
    const name = `${request.method} ${route}`.trim();
    const caller = propagation.extract(ROOT_CONTEXT, request.raw.headers);
    tracer.startActiveSpan(name, { kind: SpanKind.SERVER, attributes }, caller, (span) => {
      reply.raw.once('close', () => {
        if (reply.statusCode >= 500) span.setStatus({ code: SpanStatusCode.ERROR });
        span.setAttribute('http.response.status_code', reply.statusCode).end();
      });
      done();
    });
  });
}
