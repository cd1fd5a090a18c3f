import { Commits } from '#payments';
import { DependencyDownError } from '#platform';
import { useApps } from '../../support/apps.js';
import { createDatabase, type TestDatabase } from '../../support/database.js';
import { type RedisTopology, startTopology } from '../../support/redis-topologies.js';
import { until } from '../../support/until.js';

const STATE = '{paybelt:commits}:state';

let sentinel: RedisTopology;
let database: TestDatabase;
const servers = { env: { REDIS_URL: '', DATABASE_URL: '' } };
beforeAll(async () => {
  // The primary must not give up the frozen replica while the test waits.
  const options = { replicas: 1, config: ['repl-timeout 60'] };
  [sentinel, database] = await Promise.all([startTopology('sentinel', options), createDatabase()]);
  servers.env = { REDIS_URL: sentinel.url, DATABASE_URL: database.url };
});
const apps = useApps(servers);
afterAll(() => Promise.all([sentinel.stop(), database.close()]));

it("counts a commit only once Redis's replica has its position, so that both stores can fail over together", async () => {
  const commit = () => apps.processor.get(Commits).commit({ statements: ['DO 1'] });
  const [replica] = await sentinel.replicasOf(await sentinel.primaryOf(STATE));
  await until(() => commit().then(() => true));

  replica.freeze();
  try {
    await expect(commit()).rejects.toThrow(DependencyDownError);
  } finally {
    replica.thaw();
  }
  const [{ position }] = await database.query('SELECT commit_position AS position FROM event_log_head');
  await until(() => commit().then(() => true));
  expect(Number(await replica.command('HGET', STATE, 'position'))).toBeGreaterThan(Number(position));
});
