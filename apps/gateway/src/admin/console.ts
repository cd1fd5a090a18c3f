import { readFile } from 'node:fs/promises';
import type { FastifyInstance } from 'fastify';

const BUILD = new URL('../../../console/public/', import.meta.url);

const TYPES = {
  'index.html': 'text/html; charset=utf-8',
  'main.js': 'text/javascript; charset=utf-8',
  'main.css': 'text/css; charset=utf-8',
  'icon.svg': 'image/svg+xml',
  'inter-latin-wght-normal.woff2': 'font/woff2',
};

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
  for (const [file, type] of Object.entries(TYPES)) {
    const url = file === 'index.html' ? '/console' : `/console/${file}`;
    fastify.get(url, { config: { keyless: true } }, async (_, reply) => {
      const content = await readFile(new URL(file, BUILD));
      return reply.headers(HEADERS).type(type).send(content);
    });
  }
}
