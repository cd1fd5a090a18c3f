import { fileURLToPath } from 'node:url';
import fastifyStatic from '@fastify/static';
import type { FastifyInstance } from 'fastify';

// The page holds an admin key, so it runs nothing foreign and sits in no frame.
const HEADERS = {
  'content-security-policy':
    "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'same-origin',
};

export function serveConsole(fastify: FastifyInstance): void {
  void fastify.register(fastifyStatic, {
    root: fileURLToPath(new URL('../../../console/public', import.meta.url)),
    prefix: '/console',
    wildcard: false,
    decorateReply: false,
    setHeaders: (reply) => reply.headers(HEADERS),
  });
}
