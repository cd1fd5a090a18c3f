// An endpoint's life over weeks, on the queue's movable clock.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Metrics, settle } from '#platform';
import { RedisQueueClient } from '#queue';
import { WEBHOOKS_QUEUE } from '#topology';
import { useApps } from '../../support/apps.js';
import { startProcessor } from '../../support/paybelt-process.js';
import { makeTempFolder, removeFolder } from '../../support/temp-folder.js';
import { useServers } from '../../support/use-servers.js';
import { answerWith, OUTBOUND_ENV, useEndpoints, verifyCall } from '../../support/webhook-endpoints.js';
import { startReceiver } from '../../support/webhook-receiver.js';

const HOUR = 3_600_000;
const DAY = 24 * HOUR;
const servers = useServers({ each: true });
const apps = useApps(servers, { env: { ...OUTBOUND_ENV, WEBHOOK_RETENTION_DAYS: '7' } });
const { register, publish } = useEndpoints(apps, servers);
const inspector = () => apps.gateway.get(RedisQueueClient).inspector;
const count = (table: string, where?: string) => servers.database.count(table, where);
const metrics = () => apps.processor.get(Metrics).registry.metrics();
const waitOf = (delivery: any) =>
  Date.parse(delivery.next_attempt_at) - Date.parse(delivery.attempt_log[0].at);

async function advance(milliseconds: number) {
  await settle();
  await inspector().advanceClock(milliseconds);
  await settle();
}

it('prunes what is old and finished, and never a pending delivery or a payment', async () => {
  const [, paused, deleted] = [await register(), await register(), await register()];
  await paused.post('/disable');
  await publish(600);
  await servers.redis.command('RPUSH', WEBHOOKS_QUEUE, ...Array(600).fill('old'));
  await inspector().untilIdle(WEBHOOKS_QUEUE);
  await advance(6 * DAY);
  await publish();
  await settle();
  const tables = [
    'webhook_events',
    'outbound_deliveries',
    'outbound_attempts',
    'outbound_endpoints',
    'payments',
  ];
  const counts = () => Promise.all(tables.map((table) => count(table)));
  expect(await counts()).toEqual([600, 3 * 601, 2 * 601, 3, 601]);

  await apps.gateway.request('DELETE', `/admin/endpoints/${deleted.id}`);
  await advance(2 * DAY);
  expect(await counts()).toEqual([0, 1 + 601, 1, 2, 601]);
});

it('makes ten attempts in three days, then disables a quiet endpoint and keeps its delivery', async () => {
  const [quiet, busy] = [await register(answerWith(500)), await register()];
  busy.receiver.respond = (response, { body }) =>
    body.includes('endpoint.test') ? response.end() : response.destroy();
  const [id] = await publish();
  const waits = [];
  for (let attempts = 1; attempts < 10; attempts++) {
    const deliveries = await Promise.all(
      [quiet, busy].map((endpoint) => endpoint.afterAttempts(id, attempts)),
    );
    expect(await quiet.get()).toMatchObject({ status: 'enabled', failing_since: expect.any(String) });
    if (attempts === 8) await busy.test();
    waits.push(waitOf(deliveries[0]));
    await advance(Math.max(...deliveries.map(waitOf)) + 250);
  }
  const hours = [5 / 3600, 5 / 60, 0.5, 2, 5, 10, 14, 20, 24];
  expect(waits.filter((wait, place) => wait < hours[place] * HOUR)).toEqual([]);
  expect(waits.filter((wait, place) => wait > hours[place] * HOUR * 1.1 + 5000)).toEqual([]);

  const failed = await busy.afterAttempts(id, 10);
  expect(failed).toMatchObject({ status: 'failed', next_attempt_at: null });
  expect(failed.attempt_log[0]).toMatchObject({ status_code: null, error: 'UND_ERR_SOCKET' });
  expect(await quiet.afterAttempts(id, 10)).toMatchObject({ status: 'pending' });
  expect(await quiet.get()).toMatchObject({ status: 'disabled', disabled_reason: 'failing' });
  await settle();
  expect(await metrics()).toContain('paybelt_outbound_deliveries_failed_total 1');
  expect(await metrics()).toContain('paybelt_outbound_endpoints{status="failing"} 1');
  expect(await metrics()).toContain('paybelt_outbound_overdue_seconds 0');
  expect(new Set(quiet.receiver.calls.map(({ body }) => body)).size).toBe(1);

  await busy.post('/disable');
  await advance(30 * DAY);
  expect([await count('outbound_attempts'), await count('outbound_deliveries')]).toEqual([0, 2]);
  for (const endpoint of [quiet, busy]) {
    endpoint.receiver.respond = answerWith(204);
    await endpoint.post('/enable');
    expect(await endpoint.afterAttempts(id, 11)).toMatchObject({ status: 'succeeded' });
  }
});

it('signs with each earlier secret until its own overlap ends', async () => {
  const endpoint = await register();
  const secrets = [endpoint.secret];
  const rotate = async (body?: object) =>
    secrets.push((await endpoint.post('/rotate-secret', body)).body.secret);
  const validSecrets = async () => {
    const call = await endpoint.test();
    const isValid = async (secret: string) => verifyCall(secret, call);
    return (await Promise.allSettled(secrets.map(isValid))).map(({ status }) => status === 'fulfilled');
  };
  await rotate();
  await rotate({ overlap_seconds: 3600 });
  expect(await validSecrets()).toEqual([true, true, true]);
  const [row] = await servers.database.query('SELECT * FROM outbound_endpoints WHERE seq = ?', [
    endpoint.seq,
  ]);
  for (const secret of secrets) expect(Object.values(row).join()).not.toContain(secret.slice(6));

  await advance(2 * HOUR);
  expect(await validSecrets()).toEqual([true, false, true]);
  await advance(DAY);
  expect(await validSecrets()).toEqual([false, false, true]);
  expect((await endpoint.get()).previous_secret_expires_at).toBeNull();
  await rotate();
  await rotate({ overlap_seconds: 0 });
  expect(await validSecrets()).toEqual([false, false, false, false, true]);
});

it('pauses the whole endpoint for a 429, and goes on at the rate that the receiver took', async () => {
  let room = 20;
  const endpoint = await register((response, call) =>
    room-- > 0 ? response.end() : answerWith(429, { 'retry-after': '300' })(response, call),
  );
  const { calls } = endpoint.receiver;
  await publish(1000);
  await settle();
  expect(calls.length).toBeLessThanOrEqual(20 + 50);
  const paused = await endpoint.get();
  expect(paused).toMatchObject({ status: 'enabled', pending: 980, paused_until: expect.any(String) });
  expect(paused.rate_limit).toBeLessThan(20);

  calls.length = 0;
  await publish();
  await advance(240_000);
  expect(calls).toEqual([]);

  room = Infinity;
  await inspector().advanceClock(61_000);
  await endpoint.receiver.untilCalls(15);
  expect(calls[14].at - calls[0].at).toBeGreaterThan(500);

  // The limit is forgotten after a quarter of an hour.
  await endpoint.post('/disable');
  await advance(HOUR);
  expect(await endpoint.get()).toMatchObject({ paused_until: null, rate_limit: null });
});

it('reaches an HTTPS endpoint by its name, and only with a trusted certificate for that name', async () => {
  const folder = makeTempFolder('certificates');
  const [key, cert] = ['key.pem', 'cert.pem'].map((name) => join(folder, name));
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=receiver';
  execFileSync(
    'openssl',
    [...request.split(' '), '-addext', 'subjectAltName=DNS:localhost', '-keyout', key, '-out', cert],
    { stdio: 'pipe' },
  );
  const receiver = await startReceiver((response) => (response.writeContinue(), response.end()), {
    key: readFileSync(key),
    cert: readFileSync(cert),
  });
  const [byName, byAddress] = [
    await register(undefined, () => ({ url: `https://localhost:${receiver.port}/in` })),
    await register(undefined, () => ({ url: `https://127.0.0.1:${receiver.port}/in` })),
  ];
  const [untrusted] = await publish();
  expect((await byName.afterAttempts(untrusted, 1)).attempt_log[0].error).toBe('DEPTH_ZERO_SELF_SIGNED_CERT');

  expect(receiver.calls).toEqual([]);

  await apps.processor.close();
  const trusting = await startProcessor({ ...apps.env, NODE_EXTRA_CA_CERTS: cert });
  try {
    const [id] = await publish();
    expect(await byName.afterAttempts(id, 1)).toMatchObject({ status: 'succeeded' });
    expect((await byAddress.afterAttempts(id, 1)).attempt_log[0].error).toBe('ERR_TLS_CERT_ALTNAME_INVALID');
    expect([...new Set(receiver.calls.map(({ headers }) => headers.host))]).toEqual([
      `localhost:${receiver.port}`,
    ]);
    expect(verifyCall(byName.secret, receiver.calls[0])).toMatchObject({ type: 'payment.recorded' });
  } finally {
    receiver.close();
    await trusting.kill();
    removeFolder(folder);
  }
});
