import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { Commits, EventLog, Payment } from '#payments';
import { Database, Metrics, settle } from '#platform';
import { DeliveryStore } from '../../../libs/webhooks/src/outbound/delivery-store.js';
import { useApps } from '../../support/apps.js';
import { ADMIN_KEY } from '../../support/keys.js';
import { acceptPayment, aPayment, untilStatus } from '../../support/payments.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';
import { answerWith, OUTBOUND_ENV, useEndpoints, verifyCall } from '../../support/webhook-endpoints.js';
import { startReceiver } from '../../support/webhook-receiver.js';

const WINDOW = 20;
const servers = useServers();
const log: string[] = [];
const apps = useApps(servers, {
  // A call that hangs must outlast its test, or further calls would take its place.
  env: { ...OUTBOUND_ENV, OUTBOUND_CONCURRENCY: `${WINDOW}`, OUTBOUND_TIMEOUT_MS: '60000' },
  gateway: { log: (line) => log.push(line) },
});
const { register, publish } = useEndpoints(apps, servers);

// A payment that the last test left in the queue would become an event for this test's endpoints.
beforeEach(() => settle());
afterEach(() => jest.restoreAllMocks());

describe('an endpoint', () => {
  it('gets a payment as GET shows it, signed so that the official library verifies it', async () => {
    const endpoint = await register();
    const id = await acceptPayment(apps.gateway, aPayment({ first_name: 'Zoë 😀', last_name: "O'B\\?" }));
    const [call] = await endpoint.receiver.untilCalls(1);
    const { body: data } = await apps.gateway.request('GET', `/payments/${id}`);
    expect(verifyCall(endpoint.secret, call)).toEqual({
      type: 'payment.recorded',
      timestamp: expect.any(String),
      sequence: 0,
      data,
    });
    expect(call).toMatchObject({ path: '/hooks?a=1', headers: { 'content-type': 'application/json' } });

    await settle();
    expect((await apps.gateway.request('GET', `/admin/webhooks/payments/${id}`)).body.sent).toMatchObject([
      {
        endpoint_id: endpoint.id,
        status: 'succeeded',
        attempt_log: [{ succeeded: true, status_code: 200, error: null }],
      },
    ]);
    expect((await endpoint.get(`/deliveries/${call.headers['webhook-id']}`)).body).toBe(call.body);
  });

  it('gets each event of its types once, and no other', async () => {
    const all = await register(undefined, () => ({ event_types: ['*'] }));
    const refunds = await register(undefined, () => ({ event_types: [' Refund.* ', 'payment.disputed'] }));
    const recorded = await publish(1500);
    const id = await acceptPayment(apps.gateway, aPayment());
    await untilStatus(apps.gateway, id, 'recorded');
    const payment = await apps.processor
      .get(Database)
      .run((manager) => manager.findOneByOrFail(Payment, { id }));
    await apps.processor.get(Commits).commit(
      apps.processor.get(EventLog).entriesFor([
        {
          type: 'refund.succeeded',
          payment: { ...payment, revision: 1 },
          at: new Date(),
          refund: { id: 'ref_1' },
        },
        { type: 'payment.disputed', payment: { ...payment, revision: 2 }, at: new Date() },
      ]),
    );
    await settle();
    const later = [0, 1, 2].map((sequence) => `${id.replace('pay_', 'evt_')}_${sequence}`);
    expect(all.receiver.ids().sort()).toEqual([...recorded, ...later].sort());
    expect(
      refunds.receiver.calls.map(({ body }) => JSON.parse(body)).sort((a, b) => a.sequence - b.sequence),
    ).toMatchObject([
      { type: 'refund.succeeded', sequence: 1, data: { id: 'ref_1' } },
      { type: 'payment.disputed', sequence: 2, data: { id } },
    ]);
    expect(await servers.database.count('outbound_attempts', `endpoint = ${all.seq}`)).toBe(1503);
  });

  it('that was changed while it was idle gets events as it is now', async () => {
    const endpoint = await register();
    await publish();
    await settle();
    // No processor hears of this change, as if Redis had been away.
    await servers.database.query(
      'UPDATE outbound_endpoints SET url = ?, revision = revision + 1 WHERE seq = ?',
      [`${endpoint.receiver.url}/moved`, endpoint.seq],
    );
    const [id] = await publish();
    await settle();
    expect(endpoint.receiver.calls.slice(1)).toMatchObject([
      { path: '/moved', headers: { 'webhook-id': id } },
    ]);
  });

  it('that hangs delays no other, and leaves its backlog in MySQL', async () => {
    const syncs = jest.spyOn(apps.processor.get(DeliveryStore), 'saveAndFetch');
    const hanging = await register(() => {});
    const healthy = await register(undefined, () => ({ url: `${hanging.receiver.url}/healthy` }));
    hanging.receiver.respond = (response, { path }) => path === '/healthy' && response.end();
    await publish(1200);
    await until(
      async () =>
        (await servers.database.count('outbound_deliveries', `endpoint >= ${hanging.seq}`)) === 2400,
    );
    await until(async () => (await healthy.get()).pending === 0);

    expect(hanging.receiver.calls).toHaveLength(1200 + WINDOW);
    expect(await hanging.get()).toMatchObject({ pending: 1000 });
    const held = syncs.mock.calls
      .filter(([progress]) => progress.endpoint.seq === hanging.seq)
      .map(([, ids]) => ids.length);
    expect(Math.max(...held)).toBeLessThanOrEqual(3 * WINDOW);
  });

  it('gets new events while one call to it hangs', async () => {
    const { receiver } = await register(() => (receiver.respond = (response) => response.end()));
    await publish();
    await receiver.untilCalls(1);
    const [second] = await publish();
    await until(() => receiver.ids().includes(second), { timeout: 10_000 });
  });

  it('gets its headers and basic auth, which are stored encrypted and never shown', async () => {
    const endpoint = await register(undefined, ({ port }) => ({
      url: `http://shop:p%40ss:hunter2@127.0.0.1:${port}/in`,
      headers: { 'X-Api-Key': ' hunter2 ', 'User-Agent': 'Shop' },
    }));
    const authorization = `Basic ${btoa('shop:p@ss:hunter2')}`;
    expect((await endpoint.test()).headers).toMatchObject({
      authorization,
      'x-api-key': 'hunter2',
      'user-agent': 'Shop',
    });
    const shown = await endpoint.get();
    expect(shown).toMatchObject({
      url: `${endpoint.receiver.url}/in`,
      header_names: ['x-api-key', 'user-agent', 'authorization'],
    });
    const audit = await until(async () => {
      const { text } = await apps.gateway.request('GET', '/admin/audit');
      return text.includes(`${endpoint.id}/test`) && text;
    });
    const [row] = await servers.database.query('SELECT * FROM outbound_endpoints WHERE seq = ?', [
      endpoint.seq,
    ]);
    expect([JSON.stringify(shown), audit, ...Object.values(row), ...log].join()).not.toMatch(
      new RegExp(`hunter2|${authorization}`),
    );

    await endpoint.patch({ description: 'Unchanged headers' });
    expect((await endpoint.test()).headers).toMatchObject({ authorization });
    const { revision } = await endpoint.get();
    const change = { header_changes: { 'X-New': ' 1', 'x-api-key': null }, revision };
    expect((await endpoint.patch(change)).body.header_names).toEqual([
      'user-agent',
      'authorization',
      'x-new',
    ]);
    expect((await endpoint.patch({ description: 'Stale', revision })).body).toMatchObject({
      status: 409,
      code: 'endpoint_changed',
    });
    expect((await endpoint.test()).headers).toMatchObject({ authorization, 'x-new': '1' });
    expect((await endpoint.patch({ headers: null })).body.header_names).toEqual([]);
    expect((await endpoint.test()).headers.authorization).toBeUndefined();
  });
});

describe('a failed call', () => {
  it('follows no redirect', async () => {
    const endpoint = await register(answerWith(307, { location: '/elsewhere', 'retry-after': '3600' }));
    const [id] = await publish();
    expect(await endpoint.afterAttempts(id, 1)).toMatchObject({
      status: 'pending',
      attempt_log: [{ event_id: id, succeeded: false, status_code: 307, response: "it's no" }],
    });
    expect(endpoint.receiver.calls).toHaveLength(1);
  });

  it('with 410 disables it at once, and enabling it sends all that it missed', async () => {
    const endpoint = await register();
    await publish();
    await endpoint.receiver.untilCalls(1);
    endpoint.receiver.respond = answerWith(410);
    const missed = await publish(1100);
    await until(async () => (await endpoint.get()).disabled_reason === 'gone');
    missed.push(...(await publish(2)));
    await settle();
    expect(endpoint.receiver.calls.splice(0).length).toBeLessThanOrEqual(1 + WINDOW);
    expect(await apps.processor.get(Metrics).registry.metrics()).toContain('endpoints{status="disabled"} 1');
    expect(log.map((line) => JSON.parse(line))).toContainEqual(
      expect.objectContaining({ endpoint_id: endpoint.id, reason: 'gone' }),
    );

    await servers.database.query(
      `UPDATE outbound_deliveries SET status = 'failed', next_attempt_at = NULL WHERE event_id = ?`,
      [missed[50]],
    );
    endpoint.receiver.respond = answerWith(200);
    expect((await endpoint.post('/enable')).body).toMatchObject({ status: 'enabled', disabled_reason: null });
    await endpoint.receiver.untilCalls(missed.length);
    await settle();
    expect(endpoint.receiver.ids().sort()).toEqual(missed.sort());
  });
});

describe('a replay', () => {
  it('sends a new endpoint the past, and says how much', async () => {
    await publish(3);
    await settle();
    const since = new Date().toISOString();
    const past = await publish(1010);
    await settle();
    const endpoint = await register();
    expect(await endpoint.post('/replay', { event_id: past[0] })).toMatchObject({
      status: 202,
      body: { count: 1 },
    });
    await endpoint.afterAttempts(past[0], 1);
    expect(await endpoint.post('/replay', { since, only_missed: true })).toMatchObject({
      status: 202,
      body: { count: 1009, more: false },
    });
    await settle();
    expect(endpoint.receiver.ids().sort()).toEqual(past.toSorted());
    expect(await endpoint.post('/replay', { since, only_missed: true })).toMatchObject({
      status: 200,
      body: { count: 0 },
    });

    expect((await endpoint.post('/replay', { since })).body).toMatchObject({ count: 1010, more: false });
    await settle();
    expect(endpoint.receiver.ids().sort()).toEqual([...past, ...past].sort());
  });

  it('holds when it comes during a call that then fails', async () => {
    const refuse = answerWith(500, { 'retry-after': '3600' });
    const endpoint = await register(refuse);
    const [id] = await publish();
    await endpoint.afterAttempts(id, 1);
    await settle();
    const replay = () => endpoint.post('/replay', { event_id: id });
    // An automatic retry has failures behind it, which a replay would clear.
    endpoint.receiver.respond = async (response, call) => {
      if (call.headers['webhook-id'] !== id) return response.end();
      endpoint.receiver.respond = answerWith(200);
      await replay();
      refuse(response, call);
    };
    await servers.database.query(
      'UPDATE outbound_deliveries SET next_attempt_at = created_at WHERE endpoint = ?',
      [endpoint.seq],
    );
    await publish();
    expect(await endpoint.afterAttempts(id, 3)).toMatchObject({ status: 'succeeded' });
  });

  it('says why it sends nothing', async () => {
    const [id] = await publish();
    await settle();
    const endpoint = await register(undefined, () => ({ event_types: ['refund.*'] }));
    const detailOf = async (path: string, body?: object) => {
      const { status, detail } = (await endpoint.post(path, body)).body;
      return `${status} ${detail}`;
    };
    expect(await detailOf('/replay', { event_id: id })).toMatch(/^409 .*not subscribe to payment.recorded/);
    expect(await detailOf('/replay', { event_id: 'evt_none' })).toMatch(/^404/);
    await endpoint.post('/disable');
    expect(await detailOf('/replay', { event_id: id })).toMatch(/^409 .*disabled/);
    expect(await detailOf('/replay', { since: '2020-01-01' })).toMatch(/^409 .*disabled/);
    expect(await detailOf('/test')).toMatch(/^409 .*disabled/);
    await apps.gateway.request('DELETE', `/admin/endpoints/${endpoint.id}`);
    expect([await detailOf('/enable'), (await endpoint.get()).status]).toEqual([
      expect.stringMatching(/^404/),
      404,
    ]);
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
      expect(verifyCall(secret, (await receiver.untilCalls(1))[0])).toMatchObject({
        type: 'payment.recorded',
      });
    } finally {
      receiver.close();
      await apps.gateway.request('DELETE', `/admin/endpoints/${id}`);
    }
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
    await settle();
    expect(await walk('/deliveries?status=pending&')).toEqual(ids);

    const url = `${endpoint.receiver.url}/moved`;
    await endpoint.patch({ url, description: 'Büro' });
    expect((await endpoint.post('/enable')).body).toMatchObject({
      url,
      description: 'Büro',
      event_types: ['payment.*'],
    });
    expect((await endpoint.receiver.untilCalls(5))[0].path).toBe('/moved');
    await settle();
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
      [{ url: `http://me:secret@127.0.0.1:${port}`, headers: { Authorization: 'x' } }, '/url'],
      [{ url: `${url}/${'é'.repeat(1000)}` }, '/url'],
      ...['payment.*', [], ['payments.*'], ['payment.succeded'], ['paymnet.succeeded'], ['refund.*', 7]].map(
        (event_types) => [{ url, event_types }, '/event_types'],
      ),
      ...[
        'a: b',
        { Host: 'x' },
        { 'Webhook-Id': 'x' },
        { 'a b': 'x' },
        { a: 'x\r\nb: y' },
        { a: 1 },
        { a: null },
        { a: 'x', A: 'y' },
      ].map((headers) => [{ url, headers }, '/headers']),
      [{ url, events: ['payment.*'] }, '/events'],
    ];
    for (const [body, pointer] of bodies) {
      const { body: problem } = await apps.gateway.request('POST', '/admin/endpoints', { body });
      expect(problem).toMatchObject({ status: 400, errors: [{ pointer }] });
    }
    for (const since of [undefined, '01/02/2027', '2027-02-30', '2027-01-01T10:00']) {
      expect((await endpoint.post('/replay', { since })).status).toBe(400);
    }
    expect((await endpoint.get('/deliveries/é')).status).toBe(404);
    expect((await endpoint.get('/deliveries?status=pending&cursor=x')).status).toBe(400);
  });
});
