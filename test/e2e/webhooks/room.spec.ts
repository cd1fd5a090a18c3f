// Webhooks must never take the room that payments need in Redis, and what Redis loses comes again from MySQL.
import { randomBytes } from 'node:crypto';
import { settle } from '#platform';
import { type QueueMessage, RedisQueueClient } from '#queue';
import { PAYMENTS_QUEUE, WEBHOOKS_EXCHANGE, WEBHOOKS_QUEUE } from '#topology';
import { WebhookStore } from '#webhooks';
import { useApps } from '../../support/apps.js';
import { acceptPayment, aPayment, untilStatus } from '../../support/payments.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';

const servers = useServers({ each: true });
const apps = useApps(servers, { env: { WEBHOOK_SOURCE_DEFAULT: 'none' } });
const queue = () => apps.gateway.get(RedisQueueClient);
const post = (body: string | Buffer) => apps.gateway.request('POST', '/webhook', { body, key: null });
const pay = async () => untilStatus(apps.gateway, await acceptPayment(apps.gateway, aPayment()), 'recorded');

beforeEach(() => servers.redis.command('CONFIG', 'SET', 'maxmemory', '32mb'));

it('refuses large webhooks that pile up, with a retry, and goes on taking payments', async () => {
  await queue().inspector.pause(WEBHOOKS_QUEUE);
  const body = randomBytes(4 * 2 ** 20);
  const answers = [];
  for (let round = 0; round < 3; round++)
    answers.push(...(await Promise.all([1, 2, 3, 4].map(() => post(body)))));
  const refused = answers.filter(({ status }) => status !== 200);
  expect(refused.length).toBeGreaterThan(0);
  for (const answer of refused)
    expect(answer).toMatchObject({ status: 503, headers: { 'retry-after': expect.any(String) } });
  await pay();

  await queue().inspector.resume(WEBHOOKS_QUEUE);
  await queue().inspector.untilIdle(WEBHOOKS_QUEUE);
  expect(await servers.database.count('webhook_events')).toBe(answers.length - refused.length);
});

it('lets a subscription that nobody reads catch up from MySQL later', async () => {
  await queue().bind(WEBHOOKS_EXCHANGE, 'abandoned', { plain: true });
  const ids = [];
  for (let n = 0; n < 70; n++) {
    ids.push((await until(async () => (await post('x'.repeat(500_000))).body.id)) as string);
  }
  await queue().inspector.untilIdle(WEBHOOKS_QUEUE);
  const waiting = await queue().command<number>('abandoned', 'LLEN', 'abandoned');
  expect(waiting).toBeLessThan(50);
  await pay();

  const heard: string[] = [];
  const untilHeard = (count: number) =>
    until(async () => {
      const popped = (await queue().command<string[] | null>('abandoned', 'LPOP', 'abandoned', 10)) ?? [];
      return heard.push(...popped.map((json) => JSON.parse(String(json)).id)) >= count;
    });
  await untilHeard(waiting + 1);
  // A full subscription is tried once a second, so the rest would come slowly within this much memory.
  await servers.redis.command('CONFIG', 'SET', 'maxmemory', '1gb');
  await untilHeard(ids.length);
  expect(heard).toEqual(ids);
});

it('keeps only a share of the invalid pushes that held a card number', async () => {
  const junk = JSON.stringify({ payment_method: '4242424242424242', note: 'x'.repeat(20_000) });
  await queue().command(PAYMENTS_QUEUE, 'RPUSH', PAYMENTS_QUEUE, ...Array(200).fill(junk));
  await queue().inspector.untilIdle(PAYMENTS_QUEUE);
  const { dead, droppedDeadLetters } = await queue().inspector.stats(PAYMENTS_QUEUE);
  expect([dead > 0 && dead < 100, dead + droppedDeadLetters]).toEqual([true, 200]);
});

describe('a subscription', () => {
  const redis = (name: string, ...args: string[]) => queue().command<string[]>('orders', name, ...args);
  const untilHolding = (ids: string[]) =>
    until(async () => {
      const texts = await redis('LRANGE', 'orders', '0', '-1');
      expect(texts.map((text) => JSON.parse(text).id)).toEqual(ids);
      return true;
    });
  const order = async (type = 'order.paid'): Promise<string> =>
    (await post(JSON.stringify({ type }))).body.id;
  const consumeAll = async () => {
    await redis('LTRIM', 'orders', '1', '0');
    const consumed = "queue = 'orders' AND position = (SELECT MAX(seq) FROM webhook_events)";
    await settle();
    expect(await servers.database.count('webhook_subscriptions', consumed)).toBe(1);
  };

  beforeEach(async () => {
    await servers.redis.command('CONFIG', 'SET', 'maxmemory', '1gb');
    await queue().bind(WEBHOOKS_EXCHANGE, 'orders', { plain: true, topics: ['default.order.*'] });
    await untilHolding([await order()]);
    await consumeAll();
  });

  it.each([
    ['everything', () => redis('FLUSHALL')],
    [
      "only the subscription's slot",
      async () => redis('DEL', 'orders', ...(await redis('KEYS', '{orders}*'))),
    ],
  ])('gets what it had not consumed after Redis has lost %s', async (_, lose) => {
    const [first, , second] = [await order(), await order('other'), await order('order.sent')];
    await untilHolding([first, second]);
    await queue().inspector.untilIdle(WEBHOOKS_QUEUE);
    await lose();
    await untilHolding([first, second]);
  });

  it('gets a webhook again that Redis confirmed just before it came back without it', async () => {
    jest.spyOn(apps.processor.get(RedisQueueClient), 'publishTo').mockImplementationOnce(async () => {
      await servers.redis.restart();
      return true;
    });
    await untilHolding([await order()]);
  });

  it('gets the webhooks of replicas that store at once, each once and in the order of their rows', async () => {
    const store = apps.processor.get(WebhookStore);
    const body = Buffer.from('{"type":"order.paid"}');
    const storeMany = async (replica: number) => {
      for (let batch = 0; batch < 10; batch++) {
        const ids = Array.from({ length: 1 + 10 * replica }, (_, place) => `${batch} ${place}`);
        await store.store(ids.map((id) => ({ id, body, enqueuedAt: Date.now() }) as QueueMessage));
      }
    };
    await Promise.all([0, 1, 6].map(storeMany));
    const rows = await servers.database.query(
      "SELECT id FROM webhook_events WHERE delivery_id LIKE '% %' ORDER BY seq",
    );
    expect(rows).toHaveLength(610);
    await untilHolding(rows.map(({ id }) => `wh_${id.toString('hex')}`));
  });
});
