// Webhooks must never take the room that payments need in Redis.
import { randomBytes } from 'node:crypto';
import { RedisQueueClient } from '#queue';
import { WEBHOOKS_EXCHANGE, WEBHOOKS_QUEUE } from '#topology';
import { useApps } from '../support/apps.js';
import { acceptPayment, aPayment, untilStatus } from '../support/payments.js';
import { until } from '../support/until.js';
import { useServers } from '../support/use-servers.js';

const servers = useServers();
const apps = useApps(servers, { env: { WEBHOOK_SOURCE_DEFAULT: 'none' } });
const queue = () => apps.gateway.get(RedisQueueClient);
const post = (body: string | Buffer) => apps.gateway.request('POST', '/webhook', { body, key: null });
const pay = async () => untilStatus(apps.gateway, await acceptPayment(apps.gateway, aPayment()), 'recorded');

beforeAll(() => servers.redis.command('CONFIG', 'SET', 'maxmemory', '32mb'));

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
  expect(await servers.database.count('webhook_backlog')).toBeGreaterThan(20);
  await pay();

  const heard: string[] = [];
  await until(
    async () => {
      const popped = (await queue().command<string[] | null>('abandoned', 'LPOP', 'abandoned', 10)) ?? [];
      heard.push(...popped.map((json) => JSON.parse(String(json)).id));
      return heard.length >= ids.length;
    },
    { timeout: 60_000 },
  );
  expect(heard.sort()).toEqual(ids.sort());
  await until(async () => (await servers.database.count('webhook_backlog')) === 0);
}, 120_000);

it('publishes recent webhooks again when Redis comes back without them, and repeats none that it kept', async () => {
  await servers.redis.command('CONFIG', 'SET', 'maxmemory', '1gb');
  const waiting = async (name: string) => (await queue().inspector.stats(name)).waiting;
  const bind = (name: string) => queue().bind(WEBHOOKS_EXCHANGE, name, { topics: ['default.order.*'] });
  await bind('kept');
  for (const type of ['order.paid', 'order.sent', 'other']) await post(JSON.stringify({ type }));
  await until(async () => (await waiting('kept')) === 2);
  // This queue is as it would be on a replica that never got the two.
  await bind('lost');

  await servers.redis.restart();
  await until(async () => (await waiting('lost')) === 2);
  await until(async () => (await servers.database.count('webhook_backlog')) === 0);
  expect(await waiting('kept')).toBe(2);
});
