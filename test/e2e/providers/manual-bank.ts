import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';

const manual = readFileSync('docs/providers.md', 'utf8');

export const BANK_ADAPTER = /```js\n([^]*?)```/.exec(manual)![1];
export const BANK_SETTINGS = /```sh\n# \.env\n([^]*?)```/.exec(manual)![1];

/** The bank of the manual. The account names what goes wrong with the first request for a debit. */
export async function startBank() {
  const debits = new Map<string, Record<string, unknown>>();
  const posts: Record<string, string>[] = [];
  const server = createServer(async (request, response) => {
    const id = request.url!.split('/')[2];
    if (request.headers.authorization !== 'Bearer the-token') return response.writeHead(401).end();
    if (request.method === 'PUT') {
      const debit = (await json(request)) as Record<string, string>;
      const isFirst = !posts.some((post) => post.id === id);
      posts.push({ ...debit, id });
      if (isFirst && debit.account === 'lost-request') return response.writeHead(502).end();
      const outcome = debit.account === 'empty' ? { state: 'rejected', code: 'AM04' } : { state: 'booked' };
      debits.set(id, { number: `D${posts.length}`, ...outcome });
      if (isFirst && debit.account === 'lost-answer') return response.destroy();
    }
    response.writeHead(debits.has(id) ? 200 : 404).end(JSON.stringify(debits.get(id)));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = () => server.close().closeAllConnections();
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, posts, debits, close };
}
