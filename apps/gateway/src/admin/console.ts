import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import fastifyStatic from '@fastify/static';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';

// The page holds an admin key, so it runs no foreign script and may not be framed.
const HEADERS = {
  'content-security-policy':
    "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'same-origin',
};

export function serveConsole(pages: FastifyInstance): void {
  const root = fileURLToPath(new URL('../../../console/public', import.meta.url));
  void pages.register(fastifyStatic, {
    root,
    prefix: '/console',
    wildcard: false,
    index: false,
    decorateReply: false,
    setHeaders: (reply) => reply.headers(HEADERS),
  });
  // The page's links are relative, so that they hold behind a proxy. They depend on the URL's last slash.
  const sendPage = async ({ url }: FastifyRequest, reply: FastifyReply): Promise<FastifyReply> => {
    const html = await readFile(`${root}/index.html`, 'utf8');
    const page = url.split('?')[0].endsWith('/') ? html : html.replaceAll('="./', '="./console/');
    return reply
      .headers({ ...HEADERS, 'cache-control': 'no-cache' })
      .type('text/html; charset=utf-8')
      .send(page);
  };
  pages.get('/console', sendPage);
  if (!pages.initialConfig.routerOptions?.ignoreTrailingSlash) pages.get('/console/', sendPage);
}
