import type { FastifyInstance } from 'fastify';
import { DRAIN_MS } from './limits.js';

/** On closing, Node ends the connections that are idle now, but would keep alive those that fall idle later. */
export function drainOnClose(fastify: FastifyInstance): void {
  fastify.addHook('preClose', (done) => {
    const { server } = fastify;
    const sweep = setInterval(() => server.closeIdleConnections(), 50).unref();
    const limit = setTimeout(() => server.closeAllConnections(), DRAIN_MS).unref();
    server.once('close', () => {
      clearInterval(sweep);
      clearTimeout(limit);
    });
    done();
  });
}
