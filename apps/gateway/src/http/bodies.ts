import type { FastifyInstance, FastifyRequest } from 'fastify';
import { parseJson, Problem } from '#platform';
import type { Hook } from './hook.js';
import { BodyLine } from './body-line.js';

const UNREAD = 'application/x-unread';
const SMALL_BODY_BYTES = 4096;

/** JSON is the only type taken, which also keeps out the forms that any web page may post. */
export function addBodyParsers(fastify: FastifyInstance): void {
  fastify.removeAllContentTypeParsers();
  fastify.addContentTypeParser('application/json', { parseAs: 'buffer' }, (request, body, done) => {
    if (request.is404 || body.length === 0) done(null, undefined);
    else done(null, body.length > SMALL_BODY_BYTES ? body : readJson(request, body as Buffer));
  });
  fastify.addHook('preValidation', parseInTurn(new BodyLine()));
  fastify.addContentTypeParser(UNREAD, (request, _, done) => {
    done(request.routeOptions.config.rawBody ? null : new Problem(415, 'Send the body as application/json'));
  });
}

/** Fastify judges the content type before any parser, so it is shown one. `request.raw` keeps the real one. */
export const leaveBodyUnread: Hook = (request, _, done) => {
  request.headers = { 'content-type': UNREAD };
  done();
};

function parseInTurn(line: BodyLine): Hook {
  return (request, reply, done) => {
    const { body } = request;
    if (!Buffer.isBuffer(body)) return done();
    line.join(body.length, async () => {
      try {
        request.body = readJson(request, body);
        done();
      } catch (error) {
        done(error as Error);
      }
      // A reply settles once it is sent or its client is gone.
      await Promise.allSettled([reply]);
    });
  };
}

function readJson(request: FastifyRequest, body: Buffer): unknown {
  const encoding = request.raw.headers['content-encoding'];
  if (encoding !== undefined && encoding !== 'identity') {
    throw new Problem(415, 'A compressed body is not supported: leave out Content-Encoding');
  }
  return parseJson(body);
}
