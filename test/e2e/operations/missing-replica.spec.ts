import type { TestingModuleBuilder } from '@nestjs/testing';
import { Providers } from '#payments';
import { RedisQueueClient } from '#queue';
import { OPERATION_REQUESTS_QUEUE } from '#topology';
import { useApps } from '../../support/apps.js';
import { createDatabase, type TestDatabase } from '../../support/database.js';
import { type RedisTopology, startTopology } from '../../support/redis-topologies.js';
import { until } from '../../support/until.js';
import { CarelessBank } from './bank.js';
import { lifeThrough } from './life.js';

const bank = Object.assign(new CarelessBank('bank', 3_600_000), {
  capture: async () => ({ status: 'succeeded' as const }),
  cancel: async () => ({ status: 'canceled' as const }),
});
const customize = (builder: TestingModuleBuilder) =>
  builder.overrideProvider(Providers).useValue(new Providers([bank]));

let sentinel: RedisTopology;
let database: TestDatabase;
const servers = { env: { REDIS_URL: '', DATABASE_URL: '' } };
beforeAll(async () => {
  [sentinel, database] = await Promise.all([startTopology('sentinel', { replicas: 2 }), createDatabase()]);
  servers.env = { REDIS_URL: sentinel.url, DATABASE_URL: database.url };
});
const apps = useApps(servers, { gateway: { customize }, processor: { customize } });
afterAll(() => Promise.all([sentinel.stop(), database.close()]));
const { post, paid, refund } = lifeThrough(() => apps.gateway);

it('takes refunds, captures and cancels under Sentinel while one of two replicas is down', async () => {
  const authorize = () => paid('authorized', { provider: 'bank', capture: 'manual' }, 'authorized');
  const [captured, canceled] = [await until(authorize), await authorize()];
  const [replica] = await sentinel.replicasOf(await sentinel.primaryOf(OPERATION_REQUESTS_QUEUE));
  await replica.kill();
  const { inspector } = apps.gateway.get(RedisQueueClient);
  await until(async () => (await inspector.servers()).some(({ missingReplicas }) => missingReplicas === 1));
  await until(authorize);

  const answers = [
    await post(`/payments/${captured}/capture`),
    await post(`/payments/${canceled}/cancel`),
    await refund(captured, { amount: 1 }),
  ];
  expect(answers.map(({ status, body }) => `${status} ${body.status}`)).toEqual([
    '200 succeeded',
    '200 canceled',
    '200 succeeded',
  ]);
});
