import { providerEventsQueue, WEBHOOKS_EXCHANGE } from '#topology';
import { Metrics, settle, StatusChecks } from '#platform';
import { RedisQueueClient } from '#queue';
import { freePort } from '../../../apps/cli/src/servers/free-port.js';
import { type Simulator, startSimulator } from '../../../apps/cli/src/simulator/simulator.js';
import { bootGateway, useApps } from '../../support/apps.js';
import { deadLetter, REFUSING_QUEUE, RefusingListener } from '../../support/dead-letters.js';
import { ADMIN_KEY, NAMED_CLIENTS, SUPPORT_KEY } from '../../support/keys.js';
import { runPaybelt, startProcessor } from '../../support/paybelt-process.js';
import { aPayment } from '../../support/payments.js';
import { startProxy } from '../../support/tcp-proxy.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';

const servers = useServers();
let simulator: Simulator;
beforeAll(async () => void (simulator = await startSimulator()));
const apps = useApps(servers, {
  env: () => ({ ...NAMED_CLIENTS, ...simulator.env, WEBHOOK_SOURCE_SHOP: 'none' }),
  processor: { controllers: [RefusingListener] },
});
afterAll(() => simulator.close());
const client = () => apps.processor.get(RedisQueueClient);
const post = (path: string, body?: object) => apps.gateway.request('POST', path, { body });
const problems = async () => (await apps.gateway.request('GET', '/admin/status')).body.problems;
const untilProblems = (...kinds: string[]) =>
  until(async () => {
    const found = await problems();
    expect(found.map(({ kind }: any) => kind)).toEqual(kinds);
    return found;
  });

const metrics = () => apps.gateway.get(Metrics).registry.metrics();

afterEach(async () => {
  await client().inspector.discard(REFUSING_QUEUE, { all: true });
  await untilProblems();
  await settle();
});

it('names a frozen processor, in the API, on the command line and to Prometheus', async () => {
  const mysql = await startProxy(servers.database.url);
  const processor = await startProcessor({ ...apps.env, DATABASE_URL: mysql.url });
  try {
    const { consumers } = await client().inspector.stats('payments');
    const { id } = consumers.find((each) => each.id.includes(`-${processor.pid}-`))!;
    processor.freeze();
    // It may be frozen with a lock, which would be a second problem until MySQL ends its connections after the lease.
    mysql.cut();
    // Its last heartbeat is made older, so that the test need not wait.
    const heartbeats = client().key('paybelt:heartbeats');
    await until(async () => {
      await servers.redis.command('ZADD', heartbeats, Date.now() - 69_000, id);
      return (await problems()).length;
    });
    const { body } = await apps.gateway.request('GET', '/admin/status');
    expect(body).toMatchObject({
      processors: 1,
      problems: [
        {
          kind: 'consumer_frozen',
          severity: 'warning',
          detail: expect.stringContaining(`${id} has been silent for 1 min`),
        },
      ],
    });
    expect(await metrics()).toContain('paybelt_problem{kind="consumer_frozen",severity="warning"} 1');
    expect(await runPaybelt(['status', '--url', apps.gateway.url], { ADMIN_KEYS: ADMIN_KEY })).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('A processor is frozen.'),
    });
    processor.thaw();
    await untilProblems();
    expect((await apps.gateway.request('GET', '/admin/status')).body.processors).toBe(2);
  } finally {
    await processor.stop();
    await mysql.close();
    // The cut may have failed its last probe of MySQL, and that verdict would outlast it.
    await servers.redis.command('DEL', client().key('paybelt:storage-problem'));
  }
});

it('answers while a check hangs, and does not start that check again', async () => {
  let release = () => {};
  const hanging = new Promise<[]>((resolve) => (release = () => resolve([])));
  const check = jest.fn(() => hanging);
  apps.gateway.get(StatusChecks).add(check);
  for (let n = 0; n < 2; n++) expect(await problems()).toMatchObject([{ kind: 'check_failed' }]);
  release();
  expect(check).toHaveBeenCalledTimes(1);
});

it('names a paused queue, and one that nobody consumes', async () => {
  await untilProblems();
  await post('/admin/queues/payments/pause');
  await post('/payments', aPayment());
  await client().enqueue('orphan', {});
  expect((await untilProblems('no_consumer', 'paused')).map(({ detail }: any) => detail)).toEqual([
    expect.stringContaining('orphan has 1 unfinished'),
    expect.stringContaining('payments has 1 unfinished'),
  ]);
  await client().inspector.purge('orphan');
  await post('/admin/queues/payments/resume');
  await untilProblems();
});

it('says that webhooks are refused while Redis is two thirds full, and payments are not', async () => {
  const used = Number(/used_memory:(\d+)/.exec(String(await servers.redis.command('INFO', 'memory')))![1]);
  const ballast = 30 * 2 ** 20;
  await servers.redis.command('SETRANGE', 'ballast', ballast, 'x');
  await servers.redis.command('CONFIG', 'SET', 'maxmemory', Math.round((used + ballast) / 0.67));
  try {
    await untilProblems('webhooks_refused');
    expect(await metrics()).toContain('paybelt_problem{kind="webhooks_refused",severity="critical"} 1');
    expect([(await post('/webhooks/shop', {})).status, (await post('/payments', aPayment())).status]).toEqual(
      [503, 202],
    );
  } finally {
    await servers.redis.command('DEL', 'ballast');
    await servers.redis.command('CONFIG', 'SET', 'maxmemory', '1gb');
  }
});

it('leaves the time of Prefer: wait out of the time that intake took', async () => {
  const gateway = await bootGateway({ ...apps.env, METRICS_PORT: String(await freePort()) });
  await post('/admin/queues/payments/pause');
  try {
    const started = performance.now();
    await gateway.request('POST', '/payments', { body: aPayment(), headers: { prefer: 'wait=1' } });
    const seconds = (performance.now() - started) / 1000;
    const [, measured] = /seconds_sum\{.*route="\/payments".*\} (\S+)/.exec(
      await gateway.get(Metrics).registry.metrics(),
    )!;
    expect(seconds - Number(measured)).toBeGreaterThan(0.99);
  } finally {
    await post('/admin/queues/payments/resume');
    await gateway.close();
  }
});

it('says that Redis takes no payments while it is not durable', async () => {
  await servers.redis.command('CONFIG', 'SET', 'appendfsync', 'no');
  await until(async () => (await problems())[0].kind.startsWith('redis'));
  await servers.redis.command('CONFIG', 'SET', 'appendfsync', 'always');
  await untilProblems();
});

it("purges no more than was seen, and nothing of Paybelt's own", async () => {
  await client().bind('news', 'readers');
  for (const topic of ['a', 'b']) await client().broadcast('news', topic, {});
  expect((await post('/admin/subscriptions/news/readers/purge', { at_most: 1 })).status).toBe(409);
  expect((await post('/admin/subscriptions/news/readers/purge', { at_most: 2 })).body).toEqual({ count: 2 });
  const own = `/admin/subscriptions/${WEBHOOKS_EXCHANGE}/${providerEventsQueue('stripe')}`;
  expect((await post(`${own}/purge`, {})).status).toBe(409);
  expect((await apps.gateway.request('DELETE', own)).status).toBe(409);
  expect((await apps.gateway.request('DELETE', '/admin/subscriptions/news/payments?purge=true')).status).toBe(
    404,
  );
});

it("hides a client secret in a dead letter from a viewer, and refuses another queue's as_of", async () => {
  await client().enqueue(REFUSING_QUEUE, { error: 'Refused', client_secret: 'pi_1_secret_hush' });
  await deadLetter(client(), {});
  const path = `/admin/queues/${REFUSING_QUEUE}/dead-letters`;
  expect((await apps.gateway.request('GET', path)).text).toContain('hush');
  expect((await apps.gateway.request('GET', path, { key: SUPPORT_KEY })).text).not.toContain('hush');
  expect((await post(`${path}/discard`, { all: true, as_of: '1.2' })).status).toBe(400);
});
