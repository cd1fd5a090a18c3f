import { once } from 'node:events';
import { createServer, type RequestListener, type ServerResponse } from 'node:http';
import { createServer as createTlsServer, type ServerOptions } from 'node:https';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { until } from './until.js';

export interface ReceivedCall {
  path: string;
  headers: Record<string, string>;
  body: string;
  bytes: Buffer;
  at: number;
}

export type Responder = (response: ServerResponse, call: ReceivedCall) => unknown;
export type Receiver = Awaited<ReturnType<typeof startReceiver>>;

/** A subscriber on loopback. Set `respond` to change how it answers. */
export async function startReceiver(respond: Responder = (response) => response.end(), tls?: ServerOptions) {
  const listener: RequestListener = (request, response) => {
    void buffer(request).then(
      (bytes) => {
        const call = {
          path: request.url!,
          headers: request.headers as Record<string, string>,
          body: bytes.toString(),
          bytes,
          at: Date.now(),
        };
        receiver.calls.push(call);
        receiver.respond(response, call);
      },
      () => {},
    );
  };
  const server = tls ? createTlsServer(tls, listener) : createServer(listener);
  // If the server closed idle connections too, a stall could make it do so just as a call starts.
  server.keepAliveTimeout = 0;
  server.on('connection', () => receiver.connections++);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  const receiver = {
    port,
    url: `http://127.0.0.1:${port}`,
    respond,
    calls: [] as ReceivedCall[],
    connections: 0,
    ids: (): string[] => receiver.calls.map(({ headers }) => headers['webhook-id']),
    untilCalls: (count: number): Promise<ReceivedCall[]> =>
      until(() => receiver.calls.length >= count && receiver.calls, { what: `${count} calls` }),
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
  return receiver;
}
