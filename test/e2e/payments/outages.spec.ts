import { RedisQueueClient } from '#queue';
import { PAYMENT_EVENTS_EXCHANGE, PAYMENTS_QUEUE } from '#topology';
import { bootProcessor, useApps } from '../../support/apps.js';
import { startProcessor } from '../../support/paybelt-process.js';
import {
  acceptPayment,
  aPayment,
  postBatch,
  postPayment,
  untilStatus,
  WRONG_TOTALS,
} from '../../support/payments.js';
import { startProxy } from '../../support/tcp-proxy.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';

const SLOW_SERVER = { timeout: 120_000 };

const servers = useServers({ ownMysql: true, each: true });

const get = (path: string) => apps.gateway.request('GET', path);
const queue = () => apps.gateway.get(RedisQueueClient);
const stats = () => queue().inspector.stats(PAYMENTS_QUEUE);
const rowsOf = ({ payment_ref_no }: { payment_ref_no: unknown }) =>
  servers.database.count('payments', `payment_ref_no = '${payment_ref_no}'`);

const cleanUps: (() => unknown)[] = [];
afterEach(async () => {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
  expect(await stats()).toMatchObject({ dead: 0 });
  expect(await servers.database.query(WRONG_TOTALS)).toEqual([]);
});

// After the hook above, which still needs the gateway.
const apps = useApps(servers, { processor: false });

async function processorForThisTest() {
  const log: string[] = [];
  const processor = await bootProcessor(servers.env, { log: (line) => log.push(line) });
  cleanUps.push(() => processor.close());
  return log;
}

/** How long `work` takes, less any time for which this process stood still, and the gateway in it too. */
async function timed<Result>(work: Promise<Result>): Promise<[result: Result, runningMs: number]> {
  let runningMs = 0;
  const ticks = setInterval(() => (runningMs += 50), 50);
  return [await work.finally(() => clearInterval(ticks)), runningMs];
}

it('accepts while MySQL is down, uses no attempt, and stores all afterwards', async () => {
  await servers.mysql.kill();
  const log = await processorForThisTest();
  const payment = aPayment();
  const { payments } = (await postBatch(apps.gateway, Array(50).fill(payment))).body;

  expect((await get(`/payments/${payments[0].id}`)).body).toEqual(payments[0]);
  for (const path of [`/payments/pay_${'0'.repeat(40)}`, '/payments', '/admin/payments/export']) {
    expect((await get(path)).status).toBe(503);
  }
  await until(() => log.some((line) => /payments.* waits for a dependency/.test(line)));
  // A failed attempt would wait out its backoff as a delayed message.
  expect(await stats()).toMatchObject({ delayed: 0, completed: 0 });

  await servers.mysql.restart();
  await queue().inspector.untilIdle(PAYMENTS_QUEUE, { timeout: 30_000 });
  expect(await rowsOf(payment)).toBe(50);
});

it.each([
  ['down', () => servers.redis.kill(), () => servers.redis.restart()],
  ['frozen', () => servers.redis.freeze(), () => servers.redis.thaw()],
])('answers 503 within 3 s while Redis is %s, and a retry then makes one row', async (key, harm, heal) => {
  await processorForThisTest();
  const stored = await acceptPayment(apps.gateway, aPayment());
  await untilStatus(apps.gateway, stored, 'recorded');
  await harm();

  const payment = aPayment();
  const [[refused, read], elapsedMs] = await timed(
    Promise.all([postPayment(apps.gateway, payment, key), get(`/payments/${stored}`)]),
  );
  await heal();
  expect(elapsedMs).toBeLessThan(3000);
  expect(refused).toMatchObject({ status: 503, headers: { 'retry-after': expect.any(String) } });
  expect(read.body.status).toBe('recorded');

  const id = await until(async () => (await postPayment(apps.gateway, payment, key)).body.id);
  await untilStatus(apps.gateway, id, 'recorded');
  expect(await rowsOf(payment)).toBe(1);
});

it(
  'stores the largest batches through a max_allowed_packet of 16 MiB',
  async () => {
    await servers.database.query('SET GLOBAL max_allowed_packet = 16 * 1024 * 1024');
    // Each apostrophe takes two bytes in SQL.
    const metadata = Object.fromEntries(Array.from({ length: 50 }, (_, key) => [key, "'".repeat(500)]));
    const payment = aPayment({ metadata });
    for (let batch = 0; batch < 2; batch++) await postBatch(apps.gateway, Array(300).fill(payment));
    await processorForThisTest();
    await until(async () => (await rowsOf(payment)) === 600, SLOW_SERVER);
  },
  SLOW_SERVER.timeout,
);

it(
  'loses and doubles no row or event when processors are killed before and after their commits',
  async () => {
    const proxies = await Promise.all([
      startProxy(servers.env.DATABASE_URL),
      startProxy(servers.env.DATABASE_URL),
    ]);
    cleanUps.push(() => Promise.all(proxies.map((proxy) => proxy.close())));
    const victims = await Promise.all(
      proxies.map(({ url }) => startProcessor({ ...servers.env, DATABASE_URL: url })),
    );
    cleanUps.push(() => Promise.all(victims.map((victim) => victim.kill())));
    await queue().bind(PAYMENT_EVENTS_EXCHANGE, 'watcher', { plain: true });

    // One never gets its batch to MySQL. The other commits its batch and never hears of it.
    proxies[0].silence();
    const payment = aPayment();
    // The storage probe inserts a payment too, so only the reference marks the batch.
    proxies[1].after(new RegExp(payment.payment_ref_no), () => proxies[1].dropReplies());
    await queue().inspector.pause(PAYMENTS_QUEUE);
    await queue().command(
      PAYMENTS_QUEUE,
      'RPUSH',
      PAYMENTS_QUEUE,
      ...Array(500).fill(JSON.stringify(payment)),
    );
    // A processor holds up to 4,000 payments, so the quicker one cannot take them all.
    for (const size of [1000, 1000, 1000, 1000]) await postBatch(apps.gateway, Array(size).fill(payment));
    await queue().inspector.resume(PAYMENTS_QUEUE);
    await until(async () => (await stats()).consumers.filter(({ active }) => active > 0).length === 2);
    await until(async () => (await rowsOf(payment)) > 0, SLOW_SERVER);
    await Promise.all(victims.map((victim) => victim.kill()));

    await processorForThisTest();
    await queue().inspector.untilIdle(PAYMENTS_QUEUE, SLOW_SERVER);
    expect(await rowsOf(payment)).toBe(4500);
    const published = async () => {
      const events = (await queue().command('watcher', 'LRANGE', 'watcher', 0, -1)) as string[];
      return new Set(events.map((event) => JSON.parse(event).id)).size;
    };
    // Publishing follows the commits, and may have to wait for the lock of a victim.
    await until(async () => (await published()) >= 4500, { timeout: 40_000, interval: 200 });
    expect(await published()).toBe(4500);
  },
  SLOW_SERVER.timeout,
);
