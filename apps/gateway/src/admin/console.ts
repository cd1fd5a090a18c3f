import { readFile } from 'node:fs/promises';
import type { FastifyInstance } from 'fastify';

const BUILD = new URL('../../../console/public/', import.meta.url);

const FILES = [
  { url: '/console', file: 'index.html', type: 'text/html; charset=utf-8' },
  { url: '/console/main.js', file: 'main.js', type: 'text/javascript; charset=utf-8' },
  { url: '/console/main.css', file: 'main.css', type: 'text/css; charset=utf-8' },
  { url: '/console/icon.svg', file: 'icon.svg', type: 'image/svg+xml' },
];

// The page holds an admin key, so it runs nothing foreign and sits in no frame.
const HEADERS = {
  'content-security-policy':
    "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'same-origin',
  'cache-control': 'no-cache',
};

/** The files hold no data and need no key: the page asks for one, and sends it to the admin API. */
export function serveConsole(fastify: FastifyInstance): void {
  for (const { url, file, type } of FILES) {
    fastify.get(url, { config: { keyless: true } }, async (_, reply) => {
      const content = await readFile(new URL(file, BUILD));
      return reply.headers(HEADERS).type(type).send(content);
    });
  }
}
