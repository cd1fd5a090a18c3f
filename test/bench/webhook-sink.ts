import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';

const ANSWER = Buffer.from('HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n');
const HEAD = /^POST \/(\d+) [^]*?content-length: (\d+)\r\n(?:[^]*?\r\n)??\r\n/;
const REFERENCE = /"payment_ref_no":"(\d+)|"id": "(evt_\w+)/;
const READ_BYTES = 4096;

export type Sink = Awaited<ReturnType<typeof startSink>>;

/** Endpoints at /0, /1 and so on. It is written on bare sockets, since it shares the cores with what it measures. */
export async function startSink() {
  const sockets = new Set<Socket>();
  const server = createServer({ noDelay: true }, (socket) => {
    let [text, length] = ['', 0];
    sockets.add(socket);
    socket.on('error', () => {}).on('close', () => sockets.delete(socket));
    socket.on('data', (chunk) => {
      if (length < READ_BYTES) text += chunk.toString('latin1', 0, READ_BYTES);
      length += chunk.length;
      const [head, endpoint, bodyLength] = HEAD.exec(text) ?? [];
      if (!head || length < head.length + Number(bodyLength)) return;
      const [, payment, webhook] = REFERENCE.exec(text)!;
      [text, length] = ['', 0];
      const answer = () => {
        sink.onDelivery(Number(endpoint), payment ?? webhook, Number(bodyLength));
        socket.write(ANSWER);
      };
      if (Number(endpoint) === sink.hanging) sink.unanswered.push(answer);
      else answer();
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const sink = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    hanging: undefined as number | undefined,
    unanswered: [] as (() => void)[],
    onDelivery(_endpoint: number, _reference: string, _bytes: number) {},
    recover() {
      sink.hanging = undefined;
      for (const answer of sink.unanswered.splice(0)) answer();
    },
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
  return sink;
}
