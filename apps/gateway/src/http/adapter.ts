import { randomBytes } from 'node:crypto';
import type { IncomingMessage, RequestListener } from 'node:http';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import type { FastifyError, FastifyReply } from 'fastify';
import { Problem } from '#platform';
import { MAX_PATH_PARAMETER, REQUEST_TIMEOUT_MS } from './limits.js';
import { refuseConnection, sendProblem } from './problems.js';
import { RequestScheduler } from './request-scheduler.js';

const USABLE_REQUEST_ID = /^[\w.:=-]{1,128}$/;

/** A FastifyAdapter that is tuned for intake, and answers malformed requests as problem details too. */
export function createGatewayAdapter(): FastifyAdapter {
  const prefix = `req_${randomBytes(6).toString('hex')}`;
  let count = 0;
  const adapter = new FastifyAdapter({
    // Express-style middleware would cost every request a pass through its router.
    skipMiddie: true,
    requestTimeout: REQUEST_TIMEOUT_MS,
    routerOptions: { ignoreTrailingSlash: true, maxParamLength: MAX_PATH_PARAMETER },
    // A request that arrives during the drain is served, and told to close its connection.
    return503OnClosing: false,
    forceCloseConnections: 'idle',
    genReqId: ({ headers }: IncomingMessage) => {
      const given = headers['x-request-id'];
      return typeof given === 'string' && USABLE_REQUEST_ID.test(given) ? given : `${prefix}${++count}`;
    },
    clientErrorHandler: refuseConnection,
    frameworkErrors: (error: FastifyError, _: unknown, reply: unknown) =>
      refuseUrl(error, reply as FastifyReply),
  });
  const { server } = adapter.getInstance();
  const [handle] = server.listeners('request') as RequestListener[];
  new RequestScheduler(server.removeListener('request', handle), handle);
  return adapter;
}

/** The router refuses a URL before any hook has run. */
function refuseUrl({ statusCode = 400, message }: FastifyError, reply: FastifyReply): void {
  sendProblem(reply, new Problem(statusCode, message, { headers: { 'x-request-id': reply.request.id } }));
}
