import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { parse as parseYaml } from 'yaml';
import { Clock, settle } from '#platform';
import { RedisQueueClient } from '#queue';
import { PAYMENTS_QUEUE } from '#topology';
import { freePort } from '../../../apps/cli/src/servers/free-port.js';
import { type Simulator, startSimulator } from '../../../apps/cli/src/simulator/simulator.js';
import {
  bootGateway,
  bootProcessor,
  migrateDatabase,
  request,
  type TestGateway,
  type TestProcessor,
} from '../../support/apps.js';
import { ADMIN_KEY, API_KEY } from '../../support/keys.js';
import { acceptPayment, aCharge, aPayment, untilStatus } from '../../support/payments.js';
import { until } from '../../support/until.js';
import { type TestServers, useServers } from '../../support/use-servers.js';
import { OUTBOUND_ENV } from '../../support/webhook-endpoints.js';

const MANUAL = readFileSync('docs/operations.md', 'utf8');
const WEBHOOK_SECRET = 'the-secret-of-the-shop';

let servers: TestServers;
let lines: Record<string, any>[];
const ports = { gateway: 0, processor: 0 };
let simulator: Simulator;
let gateway: TestGateway;
let processor: TestProcessor;

type App = keyof typeof ports;
const monitor = (app: App, path: string) =>
  request(`http://127.0.0.1:${ports[app]}`, 'GET', path, { key: null });
const scrape = async (app: App) => (await monitor(app, '/metrics')).text;
const client = () => gateway.get(RedisQueueClient);

async function valueOf(app: App, series: string) {
  const line = (await scrape(app)).split('\n').find((each) => each.startsWith(`${series} `));
  return line === undefined ? undefined : Number(line.slice(series.length));
}

/** Gives a describe block apps of its own, so that their counters and logs hold only what that block did. */
function useMonitoredApps(options?: { ownMysql: boolean }) {
  const own = useServers(options);
  beforeAll(() => boot(own));
  afterAll(async () => {
    await Promise.all([gateway.close(), processor.close()]);
    await simulator.close();
  });
  afterEach(() => {
    const log = JSON.stringify(lines);
    const passwords = [
      own.redis.password,
      new URL(own.database.url).password,
      simulator.secretKey,
      WEBHOOK_SECRET,
    ];
    for (const secret of ['Ximena', 'Hidalgo', API_KEY, ADMIN_KEY, ...passwords])
      expect(log).not.toContain(secret);
  });
}

async function boot(own: TestServers) {
  [servers, lines] = [own, []];
  simulator = await startSimulator();
  const env = {
    ...servers.env,
    ...simulator.env,
    ...OUTBOUND_ENV,
    LOG_LEVEL: 'debug',
    STATUS_CHECK_DELAY_MS: '20',
    WEBHOOK_SOURCE_SHOP: `github:${WEBHOOK_SECRET}`,
  };
  const log = (line: string) => void lines.push(JSON.parse(line));
  await migrateDatabase(env);
  ports.processor = await freePort();
  processor = await bootProcessor({ ...env, METRICS_PORT: String(ports.processor) }, { log });
  ports.gateway = await freePort();
  gateway = await bootGateway({ ...env, METRICS_PORT: String(ports.gateway) }, { log });
}

function useThreePayments() {
  useMonitoredApps();
  const ids = {} as Record<'recorded' | 'needs_review' | 'parked', string>;

  beforeAll(async () => {
    await servers.database.query(`ALTER TABLE payments ADD CHECK (payment_mode <> 'REFUSED')`);
    const payer = { first_name: 'Ximena', last_name: 'Hidalgo' };
    const headers = { 'x-request-id': 'order-17' };
    ids.recorded = (await gateway.request('POST', '/payments', { body: aPayment(payer), headers })).body.id;
    ids.needs_review = await acceptPayment(gateway, aCharge('pm_processing_forever', payer));
    ids.parked = await acceptPayment(gateway, aPayment({ ...payer, payment_mode: 'REFUSED' }));
    await gateway.request('POST', '/payments', { body: '{"last_name": Hidalgo}' });
    await gateway.request('GET', '/admin/payments/search?q=Hidalgo');
    await gateway.request('POST', '/webhooks/shop', { body: payer });
    await settle();
    await client().inspector.advanceClock(31 * 24 * 3_600_000);
    await processor.get(Clock).sync();
    for (const [status, id] of Object.entries(ids)) await untilStatus(gateway, id, status);
    await settle();
  });
  return ids;
}

describe('after a stored payment, an unknown outcome and a row that MySQL refuses', () => {
  const ids = useThreePayments();

  it.each<[App, string, number]>([
    ['gateway', 'paybelt_payments_accepted_total', 3],
    [
      'gateway',
      'paybelt_http_request_duration_seconds_count{method="POST",route="/payments",status="202"}',
      3,
    ],
    [
      'gateway',
      'paybelt_http_request_duration_seconds_count{method="POST",route="/payments",status="400"}',
      1,
    ],
    ['gateway', 'paybelt_queue_dead_letters{queue="payments"}', 1],
    ['gateway', 'paybelt_queue_consumers{queue="payments"}', 1],
    ['processor', 'paybelt_queue_waiting{queue="payments"}', 0],
    ['processor', 'paybelt_payments_stored_total', 2],
    ['processor', 'paybelt_dead_letters_total{queue="payments"}', 1],
    ['processor', 'paybelt_payments_awaiting_outcome{status="needs_review"}', 1],
  ])('the %s reports %s %d', async (app, series, value) => {
    expect(await valueOf(app, series)).toBe(value);
  });

  it('answer times are a cumulative histogram, by route and not by URL', async () => {
    const metrics = await scrape('gateway');
    const buckets = [
      ...metrics.matchAll(/_bucket\{method="POST",route="\/payments",status="202",le="(.+)"\} (\d+)/g),
    ];
    const counts = buckets.map(([, , count]) => Number(count));
    expect(counts).toEqual(counts.toSorted());
    expect(buckets.slice(-2).map((bucket) => bucket.slice(1))).toEqual([
      ['30', '3'],
      ['+Inf', '3'],
    ]);
    expect(metrics).toContain('route="/payments/:id"');
    expect(metrics).not.toContain(ids.recorded);
  });

  it.each<App>(['gateway', 'processor'])('the manual lists exactly the metrics of the %s', async (app) => {
    const listed = MANUAL.match(new RegExp(`(?<=^\\| \`)paybelt_\\w+(?=.*\\| (both|${app}) )`, 'gm'))!;
    expect((await scrape(app)).match(/(?<=^# TYPE )paybelt_\w+/gm)!.sort()).toEqual(listed.sort());
  });

  it('each example alert selects series that are served, by labels that they have', async () => {
    const served = ((await scrape('gateway')) + (await scrape('processor'))).split('\n');
    const [{ rules }] = parseYaml(readFileSync('docs/alerts.yml', 'utf8')).groups;
    for (const { alert, expr, annotations } of rules) {
      const selectors = [...expr.matchAll(/(paybelt_\w+)(\{.*?\})?/g)];
      const labels = `${expr} ${annotations.summary}`.match(
        /(?<=by \(|\$labels\.)(?!instance)\w+|\w+(?==~)/g,
      );
      expect(selectors).not.toEqual([]);
      expect([alert, annotations.action]).toEqual([alert, expect.any(String)]);
      for (const [, name, matchers = ''] of selectors) {
        const parts = [
          ...(matchers.match(/\w+=".*?"/g) ?? []),
          ...(labels ?? []).map((label) => `${label}="`),
        ];
        const isServed = served.some(
          (line) => line.split(/[{ ]/)[0] === name && parts.every((part) => line.includes(part)),
        );
        expect([alert, isServed]).toEqual([alert, true]);
      }
    }
  });

  it('the logs tie requests to payments', async () => {
    const parts = [
      { level: 'debug', request_id: 'order-17', payment_id: ids.recorded, route: '/payments', status: 202 },
      { level: 'debug', message: 'Payment stored', payment_id: ids.recorded },
      { level: 'warn', payment_id: ids.needs_review, status: 'needs_review' },
      { level: 'error', message: expect.stringContaining(ids.parked.slice('pay_'.length).slice(0, 24)) },
    ];
    // The new status can be read before the processor hears of its commit and logs it.
    await until(() => {
      for (const part of parts) expect(lines).toContainEqual(expect.objectContaining(part));
      return true;
    });
  });
});

describe('with a dead letter to replay', () => {
  useThreePayments();

  it("the manual's commands work", async () => {
    const script = [...MANUAL.matchAll(/```sh\n(.*?)```/gs)].map(([, commands]) => commands).join('echo\n');
    const { stdout } = await promisify(execFile)(
      'sh',
      ['-ec', script.replaceAll('localhost:8080', gateway.url)],
      {
        env: { PATH: process.env.PATH, ADMIN_KEY },
      },
    );
    const [, cause, digits] = /^(.*)\{"count":1\}\n(\w{8})\n$/.exec(stdout)!;
    expect(JSON.parse(cause).data).toMatchObject([{ count: 1 }]);
    expect(lines).toContainEqual(expect.objectContaining({ message: 'Admin change', key: `key_${digits}` }));
  });

  it('makes a request id of its own in place of an unusable one', async () => {
    const { headers } = await gateway.request('GET', '/health/live', {
      headers: { 'x-request-id': '"a b"' },
    });
    expect(headers['x-request-id']).toMatch(/^req_\w+$/);
  });

  it('adds nothing to a message while tracing is off', async () => {
    await client().inspector.pause(PAYMENTS_QUEUE);
    const headers = { traceparent: `00-${'a'.repeat(32)}-${'b'.repeat(16)}-01` };
    await gateway.request('POST', '/payments', { body: aPayment(), headers });
    const waiting = await servers.redis.command('LRANGE', PAYMENTS_QUEUE, 0, -1);
    await client().inspector.resume(PAYMENTS_QUEUE);
    expect(waiting).toContain('JOHN');
    expect(waiting).not.toContain('traceparent');
  });
});

describe('readiness', () => {
  useMonitoredApps({ ownMysql: true });

  async function becomes(expected: Record<App, number>) {
    for (const app of ['gateway', 'processor'] as const) {
      await until(async () => (await monitor(app, '/health/ready')).status === expected[app]);
      expect((await monitor(app, '/health/live')).status).toBe(200);
    }
    expect((await gateway.request('GET', '/health/ready', { key: null })).status).toBe(expected.gateway);
  }

  afterEach(async () => {
    await becomes({ gateway: 200, processor: 200 });
    await untilStatus(gateway, await acceptPayment(gateway, aPayment()), 'recorded');
  });

  it('of the processor alone ends with MySQL, whose gauges go absent', async () => {
    await servers.mysql.kill();
    await becomes({ gateway: 200, processor: 503 });
    expect(await valueOf('processor', 'paybelt_ready{check="mysql"}')).toBe(0);
    expect(await valueOf('processor', 'paybelt_outbound_overdue_seconds')).toBeUndefined();
    await servers.mysql.start();
  });

  it('of the processor ends while MySQL answers but could store no payment, and the log says why', async () => {
    const seen = lines.length;
    await servers.database.query('RENAME TABLE payments TO elsewhere');
    await becomes({ gateway: 200, processor: 503 });
    await servers.database.query('RENAME TABLE elsewhere TO payments');
    expect(lines.slice(seen).find(({ check }) => check === 'mysql')).toMatchObject({
      message: 'A readiness check fails',
      error: { message: expect.stringMatching(/^MySQL is unavailable: /) },
    });
  });

  it('of both ends while the key of the payments queue has another type', async () => {
    await servers.redis.command('HSET', 'payments', 'not', 'a list');
    await becomes({ gateway: 503, processor: 503 });
    await servers.redis.command('DEL', 'payments');
  });

  it('of the gateway ends once Redis no longer writes to disk', async () => {
    await servers.redis.command('CONFIG', 'SET', 'appendonly', 'no');
    await until(async () => (await gateway.request('GET', '/health/ready')).status === 503);
    await servers.redis.command('CONFIG', 'SET', 'appendonly', 'yes');
  });

  it('of both ends with Redis, whose gauges go absent', async () => {
    await servers.redis.kill();
    await becomes({ gateway: 503, processor: 503 });
    const metrics = await scrape('gateway');
    expect(metrics).toContain('paybelt_ready{check="redis"} 0');
    expect(metrics).not.toMatch(/^paybelt_queue_/m);
    await servers.redis.start();
  });

  it('of the gateway alone ends on a full Redis', async () => {
    await servers.redis.command('CONFIG', 'SET', 'maxmemory', '1');
    await becomes({ gateway: 503, processor: 200 });
    await servers.redis.command('CONFIG', 'SET', 'maxmemory', '1gb');
  });

  it('of the processor ends when it is connected, but cannot claim', async () => {
    await servers.redis.command('SET', 'audit', 'not a list');
    await becomes({ gateway: 200, processor: 503 });
    await servers.redis.command('DEL', 'audit');
  });
});
