import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { migrateDatabase, request } from '../../support/apps.js';
import { API_KEY } from '../../support/keys.js';
import { startGateway } from '../../support/paybelt-process.js';
import { aPayment } from '../../support/payments.js';
import { useServers } from '../../support/use-servers.js';

// A real process, so that its memory can be read.
const servers = useServers();
let gateway: Awaited<ReturnType<typeof startGateway>>;

beforeAll(async () => {
  await migrateDatabase(servers.env);
  gateway = await startGateway(servers.env);
});
afterAll(() => gateway.kill());

const MIB = 2 ** 20;
const metadata = Object.fromEntries(Array.from({ length: 16 }, (_, n) => [`key${n}`, 'x'.repeat(491)]));
const batchOf = (count: number) =>
  Buffer.from(JSON.stringify({ payments: Array.from({ length: count }, () => aPayment({ metadata })) }));
const post = (body: Buffer) => request(gateway.url, 'POST', '/payments/batch', { body });

/** Declares a batch of 8 MiB, and sends only its first bytes. */
function startUpload(bytes: number): Promise<Socket> {
  const socket = connect(Number(new URL(gateway.url).port), '127.0.0.1').on('error', () => {});
  socket.write(
    `POST /payments/batch HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer ${API_KEY}\r\n` +
      `Content-Type: application/json\r\nContent-Length: ${8 * MIB}\r\n\r\n`,
  );
  return new Promise((resolve) => socket.write(' '.repeat(bytes), () => resolve(socket)));
}

it('accepts forty batches of 7.8 MiB at once within 400 MB, and a single payment meanwhile', async () => {
  const body = batchOf(1000);
  expect(body.length / MIB).toBeCloseTo(7.8, 1);
  let answered = 0;
  const batches = Array.from({ length: 40 }, () => post(body).finally(() => answered++));
  await Promise.race(batches);
  expect((await request(gateway.url, 'POST', '/payments', { body: aPayment() })).status).toBe(202);
  expect(answered).toBeLessThan(40);
  expect((await Promise.all(batches)).map(({ status }) => status)).toEqual(Array(40).fill(202));
  const [, peakKiB] = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${gateway.pid}/status`, 'utf8'))!;
  expect((Number(peakKiB) * 1024) / 1e6).toBeLessThan(400);
}, 180_000);

it('ends stalled uploads that keep a batch waiting', async () => {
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
  const chunked = await fetch(`${gateway.url}/payments`, {
    method: 'POST',
    headers,
    body: new Blob([body]).stream(),
    duplex: 'half',
  });
  expect(chunked.status).toBe(413);
});
