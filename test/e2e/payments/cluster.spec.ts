import { useApps } from '../../support/apps.js';
import { createDatabase, type TestDatabase } from '../../support/database.js';
import { aPayment, postBatch, postPayment } from '../../support/payments.js';
import { type RedisTopology, startTopology } from '../../support/redis-topologies.js';
import { until } from '../../support/until.js';

let cluster: RedisTopology;
let database: TestDatabase;
const servers = { env: { REDIS_URL: '', DATABASE_URL: '' } };
beforeAll(async () => {
  [cluster, database] = await Promise.all([startTopology('cluster'), createDatabase()]);
  servers.env = { REDIS_URL: cluster.url, DATABASE_URL: database.url };
});
const apps = useApps(servers);
afterAll(() => Promise.all([cluster.stop(), database.close()]));

it('takes none of a batch that spans shards if one key conflicts, and all of it once otherwise', async () => {
  await until(
    async () => (await postPayment(apps.gateway, aPayment({ payment_ref_no: '-' }), 'taken')).status === 202,
  );
  const payments = Array.from({ length: 100 }, () => aPayment());

  const refused = await postBatch(apps.gateway, [...payments, aPayment({ idempotency_key: 'taken' })], 'run');
  expect(refused).toMatchObject({
    status: 422,
    body: { errors: [{ pointer: '/payments/100/idempotency_key' }] },
  });

  // Had a shard kept its part, other payments under the same keys would conflict.
  const others = payments.map(() => aPayment());
  const first = await postBatch(apps.gateway, others, 'run');
  const repeat = await postBatch(apps.gateway, others, 'run');
  expect(first.status).toBe(202);
  expect(repeat).toMatchObject({ body: first.body, headers: { 'idempotent-replayed': 'true' } });
  await until(async () => (await database.count('payments')) === 101);
});
