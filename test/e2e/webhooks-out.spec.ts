import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import type { ServerResponse } from 'node:http';
import { promisify } from 'node:util';
import { Webhook } from 'standardwebhooks';
import { Metrics } from '#platform';
import { RedisQueueClient } from '#queue';
import { OUTBOUND_EVENTS_QUEUE, OUTBOUND_TURNS_QUEUE, PAYMENT_EVENTS_EXCHANGE } from '#topology';
import { Dispatcher } from '#webhooks';
import { Backlog } from '../../libs/webhooks/src/outbound/backlog.js';
import { useApps } from '../support/apps.js';
import { ADMIN_KEY } from '../support/keys.js';
import { until } from '../support/until.js';
import { useServers } from '../support/use-servers.js';
import { OUTBOUND_ENV, useEndpoints } from '../support/webhook-endpoints.js';
import { type ReceivedCall, startReceiver } from '../support/webhook-receiver.js';

const WINDOW = 20;
const servers = useServers();
const log: string[] = [];
const apps = useApps(servers, {
  env: { ...OUTBOUND_ENV, OUTBOUND_CONCURRENCY: `${WINDOW}` },
  gateway: { log: (line) => log.push(line) },
});
const { register, publish } = useEndpoints(apps, servers);
type Endpoint = Awaited<ReturnType<typeof register>>;

const queue = () => apps.gateway.get(RedisQueueClient);
const idle = () => queue().inspector.untilIdle([OUTBOUND_EVENTS_QUEUE, OUTBOUND_TURNS_QUEUE]);
const verify = (secret: string, { body, headers }: ReceivedCall) => new Webhook(secret).verify(body, headers);
const answer =
  (status: number, headers = {}) =>
  (response: ServerResponse) =>
    response.writeHead(status, headers).end("it's no");

const afterAttempts = (endpoint: Endpoint, id: string, attempts: number) =>
  until(async () => {
    const delivery = await endpoint.get(`/deliveries/${id}`);
    return delivery.attempts === attempts && delivery;
  });

const waitOf = (delivery: any) =>
  Date.parse(delivery.next_attempt_at) - Date.parse(delivery.attempt_log[0].at);

afterEach(() => jest.restoreAllMocks());

describe('an endpoint', () => {
  it('gets a payment as GET shows it, signed so that the official library verifies it', async () => {
    const endpoint = await register();
    const body = {
      first_name: 'Zoë 😀',
      last_name: "O'B\\?",
      payment_mode: 'CASH',
      payment_ref_no: '-',
      amount: 5.1,
    };
    const { id } = (await apps.gateway.request('POST', '/payments', { body })).body;
    const [call] = await endpoint.receiver.untilCalls(1);
    const { body: data } = await apps.gateway.request('GET', `/payments/${id}`);
    expect(verify(endpoint.secret, call)).toEqual({
      type: 'payment.recorded',
      timestamp: expect.any(String),
      data,
    });
    expect(call).toMatchObject({ path: '/hooks?a=1', headers: { 'content-type': 'application/json' } });

    await idle();
    expect((await apps.gateway.request('GET', `/admin/webhooks/payments/${id}`)).body.sent).toMatchObject([
      { endpoint_id: endpoint.id, status: 'succeeded', attempt_log: [{ succeeded: true, status_code: 200 }] },
    ]);
  });

  it('gets each event of its types once, and no other', async () => {
    const all = await register(undefined, () => ({ event_types: ['*'] }));
    const failures = await register(undefined, () => ({ event_types: [' Payment.Failed'] }));
    const [recorded, failed] = await Promise.all([publish(1500), publish(3, 'payment.failed')]);
    await all.receiver.untilCalls(1503);
    await apps.processor
      .get(Dispatcher)
      .dispatch([{ id: failed[0], type: 'payment.failed', timestamp: '', data: {} }]);
    await idle();
    expect(all.receiver.ids().sort()).toEqual([...recorded, ...failed].sort());
    expect(failures.receiver.ids().sort()).toEqual(failed.sort());
  });

  it('misses no event that comes just as its turn ends', async () => {
    const { receiver } = await register();
    let left = 150;
    receiver.respond = (response) => {
      response.end();
      if (--left > 0) setTimeout(() => void publish(), left % 4);
    };
    await publish();
    expect(new Set((await receiver.untilCalls(150)).map(({ headers }) => headers['webhook-id'])).size).toBe(
      150,
    );
  });

  it('is all that makes payments publish events', async () => {
    const wanted = async () =>
      ['payment.recorded', 'payment.failed'].filter(await queue().boundTopics(PAYMENT_EVENTS_EXCHANGE));
    expect(await wanted()).toEqual([]);
    const { id } = await register(undefined, () => ({ event_types: ['payment.failed'] }));
    expect(await wanted()).toEqual(['payment.failed']);
    await apps.gateway.request('PATCH', `/admin/endpoints/${id}`, {
      body: { event_types: ['payment.recorded'] },
    });
    expect(await wanted()).toEqual(['payment.recorded']);
    expect((await apps.gateway.request('DELETE', `/admin/endpoints/${id}`)).status).toBe(204);
    expect(await wanted()).toEqual([]);
    expect((await apps.gateway.request('GET', `/admin/endpoints/${id}`)).status).toBe(404);
  });

  it('that hangs delays no other, and leaves its backlog in MySQL', async () => {
    const visits = jest.spyOn(apps.processor.get(Backlog), 'visit');
    const hanging = await register(() => {});
    const healthy = await register(undefined, () => ({ url: `${hanging.receiver.url}/healthy` }));
    hanging.receiver.respond = (response, { path }) => path === '/healthy' && response.end();
    await publish(1200);
    await until(
      async () => (await healthy.get()).pending === 0 && hanging.receiver.calls.length >= 1200 + WINDOW,
    );

    expect(hanging.receiver.calls).toHaveLength(1200 + WINDOW);
    expect(await hanging.get()).toMatchObject({ pending: 1000 });
    const held = visits.mock.calls
      .filter(([visit]) => visit.endpoint === hanging.seq)
      .map(([visit]) => visit.held.length);
    expect(Math.max(...held)).toBeLessThanOrEqual(3 * WINDOW);
    expect((await queue().inspector.stats(OUTBOUND_TURNS_QUEUE)).waiting).toBeLessThanOrEqual(2);
  });

  it('gets new events while one call to it hangs', async () => {
    const { receiver } = await register(() => (receiver.respond = (response) => response.end()));
    await publish();
    await receiver.untilCalls(1);
    const [second] = await publish();
    await until(() => receiver.ids().includes(second), { timeout: 10_000 });
  });
});

describe('a failed call', () => {
  it('is repeated after five seconds, with the same id and body', async () => {
    const endpoint = await register(answer(500));
    const [id] = await publish();
    expect(await afterAttempts(endpoint, id, 1)).toMatchObject({
      status: 'pending',
      attempt_log: [{ event_id: id, succeeded: false, status_code: 500, response: "it's no" }],
    });
    expect((await endpoint.get()).failing_since).not.toBeNull();
    endpoint.receiver.respond = answer(204);

    const [first, second] = await endpoint.receiver.untilCalls(2);
    expect(second.at - first.at).toBeGreaterThanOrEqual(5000);
    expect(verify(endpoint.secret, second)).toEqual(JSON.parse(first.body));
    expect(endpoint.receiver.ids()).toEqual([id, id]);
    expect(await afterAttempts(endpoint, id, 2)).toMatchObject({
      status: 'succeeded',
      next_attempt_at: null,
    });
    expect(await endpoint.get()).toMatchObject({ failing_since: null, pending: 0 });
  });

  it('waits as long as Retry-After asks', async () => {
    const endpoint = await register(answer(429, { 'retry-after': '7200' }));
    const [id] = await publish();
    expect(waitOf(await afterAttempts(endpoint, id, 1)) / 7_200_000).toBeCloseTo(1.06, 0.9);
  });

  it('follows no redirect', async () => {
    const endpoint = await register(answer(307, { location: '/elsewhere' }));
    const [id] = await publish();
    expect(await afterAttempts(endpoint, id, 1)).toMatchObject({ status: 'pending' });
    expect(endpoint.receiver.calls).toHaveLength(1);
  });

  it('is given up after ten attempts, until an operator replays it', async () => {
    const endpoint = await register((response) => response.destroy());
    const [id] = await publish();
    const waits = [];
    for (let attempts = 1; attempts < 10; attempts++) {
      waits.push(waitOf(await afterAttempts(endpoint, id, attempts)));
      await endpoint.skipAhead();
    }
    expect(waits).toEqual(waits.toSorted((a, b) => a - b));
    expect(waits.reduce((sum, wait) => sum + wait) / 3_600_000).toBeGreaterThan(75);
    const delivery = await afterAttempts(endpoint, id, 10);
    expect(delivery).toMatchObject({ status: 'failed', next_attempt_at: null });
    expect(delivery.attempt_log[0]).toMatchObject({ status_code: null, error: 'UND_ERR_SOCKET' });
    const metrics = await apps.processor.get(Metrics).registry.metrics();
    expect(metrics).toContain('paybelt_outbound_deliveries_failed_total 1');
    expect(metrics).toContain('paybelt_outbound_endpoints{status="failing"} 1');
    expect(metrics).toContain('paybelt_outbound_overdue_seconds 0');

    expect((await endpoint.post('/replay', { event_id: id })).status).toBe(202);
    expect(waitOf(await afterAttempts(endpoint, id, 11))).toBeLessThan(60_000);
  });

  it('disables its endpoint after three days without a success', async () => {
    const endpoint = await register(answer(503));
    const [id] = await publish();
    await afterAttempts(endpoint, id, 1);
    for (const [attempts, hours, status] of [
      [2, 71, 'enabled'],
      [3, 73, 'disabled'],
    ] as const) {
      await servers.database.query(
        'UPDATE outbound_endpoints SET failing_since = UTC_TIMESTAMP() - INTERVAL ? HOUR',
        [hours],
      );
      await endpoint.skipAhead();
      await afterAttempts(endpoint, id, attempts);
      expect((await endpoint.get()).status).toBe(status);
    }
    expect((await endpoint.get()).disabled_reason).toBe('failing');
  });

  it('with 410 disables it at once, and enabling it sends all that it missed', async () => {
    const endpoint = await register();
    await publish();
    await endpoint.receiver.untilCalls(1);
    endpoint.receiver.respond = answer(410);
    const missed = await publish(1100);
    await until(async () => (await endpoint.get()).disabled_reason === 'gone');
    missed.push(...(await publish(2)));
    await idle();
    expect(endpoint.receiver.calls.splice(0).length).toBeLessThanOrEqual(1 + WINDOW);
    expect((await endpoint.post('/test')).status).toBe(409);
    expect(await apps.processor.get(Metrics).registry.metrics()).toContain('endpoints{status="disabled"} 1');
    expect(log.map((line) => JSON.parse(line))).toContainEqual(
      expect.objectContaining({ endpoint_id: endpoint.id, reason: 'gone' }),
    );

    await servers.database.query(
      `UPDATE outbound_deliveries SET status = 'failed', next_attempt_at = NULL WHERE event_id = ?`,
      [missed[50]],
    );
    endpoint.receiver.respond = answer(200);
    expect((await endpoint.post('/enable')).body).toMatchObject({ status: 'enabled', disabled_reason: null });
    await endpoint.receiver.untilCalls(missed.length);
    await idle();
    expect(endpoint.receiver.ids().sort()).toEqual(missed.sort());
  });
});

describe('an operator', () => {
  it('registers an endpoint with the command of the docs', async () => {
    const receiver = await startReceiver();
    const [command] = readFileSync('docs/webhooks.md', 'utf8').match(/^curl [^`]*/m)!;
    expect(command).toContain('https://example.com');
    const local = command
      .replace('localhost:8080', apps.gateway.url)
      .replace('https://example.com', receiver.url);
    const { stdout } = await promisify(execFile)('sh', ['-c', local], {
      env: { PATH: process.env.PATH, ADMIN_KEY },
    });
    const { id, secret } = JSON.parse(stdout);
    try {
      await publish();
      expect(verify(secret, (await receiver.untilCalls(1))[0])).toMatchObject({ type: 'payment.recorded' });
    } finally {
      receiver.close();
      await apps.gateway.request('DELETE', `/admin/endpoints/${id}`);
    }
  });

  it('sends a test event to one endpoint, and rotates its secret with overlap', async () => {
    const [endpoint, other] = [await register(), await register()];
    const test = async () => {
      const { event_id } = (await endpoint.post('/test')).body;
      return until(() => endpoint.receiver.calls.find(({ headers }) => headers['webhook-id'] === event_id));
    };
    const { secret } = (await endpoint.post('/rotate-secret')).body;
    const during = await test();
    for (const valid of [secret, endpoint.secret])
      expect(verify(valid, during)).toMatchObject({ type: 'endpoint.test' });

    await servers.database.query(
      'UPDATE outbound_endpoints SET previous_secret_expires_at = UTC_TIMESTAMP()',
    );
    const after = await test();
    expect(verify(secret, after)).toBeDefined();
    expect(() => verify(endpoint.secret, after)).toThrow('No matching signature');
    expect(other.receiver.calls).toEqual([]);

    const stored = await servers.database.query(
      'SELECT secret, previous_secret FROM outbound_endpoints WHERE seq = ?',
      [endpoint.seq],
    );
    const bytes = Buffer.concat(Object.values(stored[0]));
    for (const text of [secret, endpoint.secret].map((each) => each.slice(6))) {
      expect(bytes.includes(text) || bytes.includes(text, 0, 'base64')).toBe(false);
    }
    expect(JSON.stringify((await apps.gateway.request('GET', '/admin/endpoints')).body)).not.toContain(
      'whsec_',
    );
  });

  it('replays all since a time', async () => {
    const endpoint = await register();
    await publish(5);
    await endpoint.receiver.untilCalls(5);
    await servers.database.query(`UPDATE outbound_deliveries SET created_at = '2020-01-01 09:59:59'`);
    const recent = await publish(1010);
    await endpoint.receiver.untilCalls(1015);
    await idle();
    endpoint.receiver.calls.length = 0;
    expect((await endpoint.post('/replay', { since: '2020-01-01 12:00+02:00' })).status).toBe(202);
    await endpoint.receiver.untilCalls(1010);
    await idle();
    expect(endpoint.receiver.ids().sort()).toEqual(recent.sort());
  });

  it('pauses an endpoint, moves it, and pages through its deliveries and attempts', async () => {
    const endpoint = await register();
    const walk = async (path: string, cursor = ''): Promise<string[]> => {
      const { data, next_cursor } = await endpoint.get(`${path}limit=2${cursor}`);
      return [
        ...data.map((item: any) => item.event_id),
        ...(next_cursor ? await walk(path, `&cursor=${next_cursor}`) : []),
      ];
    };
    expect((await endpoint.post('/disable')).body).toMatchObject({
      status: 'disabled',
      disabled_reason: 'operator',
    });
    const ids = await publish(5);
    await idle();
    expect(await walk('/deliveries?status=pending&')).toEqual(ids);

    const url = `${endpoint.receiver.url}/moved`;
    await apps.gateway.request('PATCH', `/admin/endpoints/${endpoint.id}`, {
      body: { url, description: 'Büro' },
    });
    expect((await endpoint.post('/enable')).body).toMatchObject({
      url,
      description: 'Büro',
      event_types: ['payment.*'],
    });
    expect((await endpoint.receiver.untilCalls(5))[0].path).toBe('/moved');
    await idle();
    expect(await walk('/deliveries?')).toEqual(ids.toReversed());
    expect(await walk('/deliveries?status=succeeded&')).toEqual(ids.toReversed());
    expect(await walk('/deliveries?status=failed&')).toEqual([]);
    expect((await walk('/attempts?')).sort()).toEqual(ids.sort());
  });

  it('is told what is wrong with a request', async () => {
    const endpoint = await register();
    const { url, port } = endpoint.receiver;
    const bodies = [
      [{}, '/url'],
      [{ url: `127.0.0.1:${port}` }, '/url'],
      [{ url: `ftp://127.0.0.1:${port}` }, '/url'],
      [{ url: `http://me:secret@127.0.0.1:${port}` }, '/url'],
      [{ url: `${url}/${'é'.repeat(1000)}` }, '/url'],
      [{ url, event_types: 'payment.*' }, '/event_types'],
      [{ url, event_types: [] }, '/event_types'],
      [{ url, event_types: ['payments.*'] }, '/event_types'],
      [{ url, event_types: ['payment.succeded'] }, '/event_types'],
      [{ url, events: ['payment.*'] }, '/events'],
    ];
    for (const [body, pointer] of bodies) {
      const { body: problem } = await apps.gateway.request('POST', '/admin/endpoints', { body });
      expect(problem).toMatchObject({ status: 400, errors: [{ pointer }] });
    }
    for (const since of [undefined, '01/02/2027', '2027-02-30', '2027-01-01T10:00']) {
      expect((await endpoint.post('/replay', { since })).status).toBe(400);
    }
    expect((await endpoint.post('/replay', { event_id: 'evt_none' })).status).toBe(404);
    expect((await endpoint.get('/deliveries/é')).status).toBe(404);
  });
});
