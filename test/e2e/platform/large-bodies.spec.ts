import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { JSON_BODY_LIMITS } from '../../../apps/gateway/src/http/limits.js';
import { request, useApps } from '../../support/apps.js';
import { API_KEY } from '../../support/keys.js';
import { startGateway } from '../../support/paybelt-process.js';
import { aPayment } from '../../support/payments.js';
import { peakMemoryMb } from '../../support/processes.js';
import { useServers } from '../../support/use-servers.js';

// While Redis rewrites 300 MB, a slow disk could hold its answers past the gateway's time limit.
const servers = useServers({ redis: { config: ['auto-aof-rewrite-percentage 0'] } });
const apps = useApps(servers, { processor: false });
afterEach(() => jest.restoreAllMocks());

const MIB = 2 ** 20;
const metadata = Object.fromEntries(Array.from({ length: 16 }, (_, n) => [`key${n}`, 'x'.repeat(491)]));
const batchOf = (count: number) =>
  Buffer.from(JSON.stringify({ payments: Array.from({ length: count }, () => aPayment({ metadata })) }));
const post = (body: Buffer, url = apps.gateway.url) => request(url, 'POST', '/payments/batch', { body });

/** Declares a batch of 8 MiB, and sends only its first bytes. */
function startUpload(bytes: number): Promise<Socket> {
  const socket = connect(Number(new URL(apps.gateway.url).port), '127.0.0.1').on('error', () => {});
  socket.write(
    `POST /payments/batch HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer ${API_KEY}\r\n` +
      `Content-Type: application/json\r\nContent-Length: ${8 * MIB}\r\n\r\n`,
  );
  return new Promise((resolve) => socket.write(' '.repeat(bytes), () => resolve(socket)));
}

it('accepts forty batches of 7.8 MiB at once within 400 MB, and a single payment meanwhile', async () => {
  // A real process, so that its memory can be read.
  const gateway = await startGateway(servers.env);
  try {
    const body = batchOf(1000);
    expect(body.length / MIB).toBeCloseTo(7.8, 1);
    let answered = 0;
    const batches = Array.from({ length: 40 }, () => post(body, gateway.url).finally(() => answered++));
    await Promise.race(batches);
    expect((await request(gateway.url, 'POST', '/payments', { body: aPayment() })).status).toBe(202);
    expect(answered).toBeLessThan(40);
    expect((await Promise.all(batches)).map(({ status }) => status)).toEqual(Array(40).fill(202));
    expect(peakMemoryMb(gateway.pid) * MIB).toBeLessThan(400e6);
  } finally {
    await gateway.kill();
  }
}, 180_000);

it('ends stalled uploads that keep a batch waiting', async () => {
  jest.replaceProperty(JSON_BODY_LIMITS, 'slowSecondsWhileOthersWait', 2);
  const stalled: Socket[] = [];
  try {
    // These use up the memory for arriving bodies, and then that for finishing ones. The first is given up.
    for (const mebibytes of [1, 4, 1, 1]) stalled.push(await startUpload(mebibytes * MIB));
    stalled[0].destroy();
    const firstAnswer = Promise.any(stalled.map((socket) => once(socket, 'data')));
    expect((await post(batchOf(1000))).status).toBe(202);
    expect(String(await firstAnswer)).toMatch(/^HTTP\/1.1 408 /);
  } finally {
    for (const socket of stalled) socket.destroy();
  }
});

it('refuses a body above 8 MiB, also one that does not declare its length', async () => {
  const body = Buffer.alloc(8 * MIB + 1, ' ');
  expect((await post(body)).body).toMatchObject({ status: 413, detail: 'The body is larger than 8 MiB' });
  const headers = { authorization: `Bearer ${API_KEY}`, 'content-type': 'application/json' };
  const chunked = await fetch(`${apps.gateway.url}/payments`, {
    method: 'POST',
    headers,
    body: new Blob([body]).stream(),
    duplex: 'half',
  });
  expect(chunked.status).toBe(413);
});
