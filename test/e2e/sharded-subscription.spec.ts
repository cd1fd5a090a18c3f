import { RedisQueueClient } from '#queue';
import { PAYMENT_EVENTS_EXCHANGE } from '#topology';
import { shardsOf } from '../../libs/queue/src/redis/keys.js';
import { useApps } from '../support/apps.js';
import { acceptPayment, aPayment } from '../support/payments.js';
import { until } from '../support/until.js';
import { useServers } from '../support/use-servers.js';

const servers = useServers({ each: true });
const apps = useApps(servers);

it.each([0, 2])(
  'sends a subscription again what its shard %i has lost, while the others kept theirs',
  async (lost) => {
    const queue = `ledger-${lost}`;
    const client = new RedisQueueClient({ url: servers.redis.url, shards: { [queue]: 3 } });
    const lists = shardsOf(queue, 3).map(({ list }) => list);
    const paymentsIn = async (list: string) =>
      (await client.command<string[]>(list, 'LRANGE', list, 0, -1)).map((text) => JSON.parse(text).data.id);
    const countHeld = async () => new Set((await Promise.all(lists.map(paymentsIn))).flat()).size;
    try {
      await client.bind(PAYMENT_EVENTS_EXCHANGE, queue, { plain: true });
      await until(() => servers.database.count('event_subscriptions', `queue = '${queue}'`));
      await Promise.all(Array.from({ length: 60 }, () => acceptPayment(apps.gateway, aPayment())));
      await until(async () => (await countHeld()) === 60);
      expect(await paymentsIn(lists[lost])).not.toEqual([]);

      const [pattern] = (await client.shardKeys(queue, '*')).slice(lost);
      await client.command(
        pattern,
        'DEL',
        lists[lost],
        ...(await client.command<string[]>(pattern, 'KEYS', pattern)),
      );
      await until(async () => (await countHeld()) === 60);
    } finally {
      await client.close();
    }
  },
);
