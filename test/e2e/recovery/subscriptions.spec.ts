// Redis loses what subscriptions were sent. As on Redis Cloud, its scripts may not call INFO.
import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { EventReader } from '#payments';
import { settle } from '#platform';
import { RedisQueueClient } from '#queue';
import { PAYMENT_EVENTS_EXCHANGE } from '#topology';
import { useApps } from '../../support/apps.js';
import { aPayment, postBatch } from '../../support/payments.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';

const servers = useServers({ each: true, redis: { config: ['rename-command INFO OFNI'] } });

/** Gives a client's own INFO the name that the server knows. */
const renamer = createServer({ noDelay: true }, (client) => {
  const server = connect({ host: '127.0.0.1', port: servers.redis.port, noDelay: true });
  async function* rename(chunks: AsyncIterable<Buffer>) {
    for await (const chunk of chunks) {
      yield Buffer.from(
        chunk.toString('latin1').replace(/\$4\r\ninfo\r\n/gi, () => '$4\r\nOFNI\r\n'),
        'latin1',
      );
    }
  }
  pipeline(client, rename, server, () => server.destroy());
  pipeline(server, client, () => client.destroy());
});
beforeAll(() => once(renamer.listen(0, '127.0.0.1'), 'listening'));
afterAll(() => void renamer.close());

const apps = useApps(servers, {
  env: () => {
    const { port } = renamer.address() as AddressInfo;
    return { REDIS_URL: Object.assign(new URL(servers.redis.url), { port }).href };
  },
});
const queue = () => apps.gateway.get(RedisQueueClient);
const rowOf = async (name: string) =>
  (await servers.database.query('SELECT * FROM event_subscriptions WHERE queue = ?', [name]))[0];

async function store(count: number): Promise<string[]> {
  const { body } = await postBatch(
    apps.gateway,
    Array.from({ length: count }, () => aPayment()),
  );
  await settle();
  return body.payments.map(({ id }: any) => id);
}

it('binds a subscription again after a wipe, and sends what it had not consumed', async () => {
  await expect(queue().command('', 'EVAL', `return redis.call('INFO')`, 0)).rejects.toThrow(/Unknown/);
  const held = async () =>
    (await queue().command<string[]>('mirror', 'LRANGE', 'mirror', 0, -1)).map(
      (text) => JSON.parse(text).data.id,
    );
  await queue().bind(PAYMENT_EVENTS_EXCHANGE, 'mirror', { plain: true });
  expect(await store(2)).toEqual(await held());
  await queue().command('mirror', 'LPOP', 'mirror', 2);
  await settle();
  expect((await rowOf('mirror')).position).toBe(await apps.gateway.get(EventReader).head());

  const unconsumed = await store(3);
  await queue().command('mirror', 'FLUSHALL');
  expect(await until(async () => (await held()).length > 0 && held())).toEqual(unconsumed);
});

it('does not count as consumed what it was sent again, so a second wipe loses nothing', async () => {
  await queue().bind(PAYMENT_EVENTS_EXCHANGE, 'asleep');
  await store(3);
  const { position } = await rowOf('asleep');
  for (let wipe = 0; wipe < 2; wipe++) {
    // The wipe takes the clock back too, so the checkpoint must age in real time.
    await until(async () => (await queue().inspector.stats('asleep')).oldestAgeMs > 2500);
    await queue().command('asleep', 'FLUSHALL');
    await until(async () => (await queue().inspector.stats('asleep')).waiting === 3);
    await settle();
    expect((await rowOf('asleep')).position).toBe(position);
  }
});
