import type { FastifyInstance, FastifyRequest } from 'fastify';
import { parseJson, Problem } from '#platform';
import type { Hook } from '../access/gate.js';

const UNREAD = 'application/x-unread';

/** JSON is the only type taken, which also keeps out the forms that any web page may post. */
export function addBodyParsers(fastify: FastifyInstance): void {
  fastify.removeAllContentTypeParsers();
  fastify.addContentTypeParser('application/json', { parseAs: 'buffer' }, (request, body, done) => {
    done(null, request.is404 || body.length === 0 ? undefined : readJson(request, body as Buffer));
  });
  fastify.addContentTypeParser(UNREAD, (request, _, done) => {
    done(request.routeOptions.config.rawBody ? null : new Problem(415, 'Send the body as application/json'));
  });
}

/** Fastify judges the content type before any parser, so it is shown one. `request.raw` keeps the real one. */
export const leaveBodyUnread: Hook = (request, _, done) => {
  request.headers = { 'content-type': UNREAD };
  done();
};

function readJson(request: FastifyRequest, body: Buffer): unknown {
  const encoding = request.raw.headers['content-encoding'];
  if (encoding !== undefined && encoding !== 'identity') {
    throw new Problem(415, 'A compressed body is not supported: leave out Content-Encoding');
  }
  return parseJson(body);
}
