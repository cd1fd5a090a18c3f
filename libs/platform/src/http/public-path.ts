import type { FastifyRequest } from 'fastify';

declare module 'fastify' {
  interface FastifyInstance {
    /** `proxy` is the setting PUBLIC_PATH, and `global` is Nest's global prefix. Neither ends in a slash. */
    pathPrefixes: { proxy: string; global: string };
  }
}

/** Only plain segments, so that the header cannot point an answer at another host. */
export const PATH_PREFIX = /^(\/[\w~-][\w.~-]*)*\/?$/;

/** The path at which the sender of a request reaches one of our routes, also behind a proxy. For `Location`. */
export function publicPath({ server, raw }: FastifyRequest, route: string): string {
  const { proxy, global } = server.pathPrefixes;
  const forwarded = raw.headers['x-forwarded-prefix'];
  const isUsable = proxy === '' && typeof forwarded === 'string' && PATH_PREFIX.test(forwarded);
  return (isUsable ? forwarded.replace(/\/$/, '') : proxy) + global + route;
}
