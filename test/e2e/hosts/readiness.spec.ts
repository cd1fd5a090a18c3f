import { bootGateway, bootProcessor, migrateDatabase } from '../../support/apps.js';
import type { TestGateway, TestProcessor } from '../../support/apps.js';
import { openDatabase } from '../../support/database.js';
import { example } from '../../support/examples.js';
import { runPaybelt } from '../../support/paybelt-process.js';
import { type PrivateMysql, startTestMysql } from '../../support/servers.js';
import { until } from '../../support/until.js';
import { FIRST_PAYMENTS } from '../../support/up.js';
import { useRedis } from '../../support/use-servers.js';

const servers = useRedis();
let mysql: PrivateMysql;
let env: { REDIS_URL: string; DATABASE_URL: string };
let gateway: TestGateway;
let processor: TestProcessor;

const asAdmin = (sql: string) => openDatabase(mysql.url).query(sql);
const urlOf = (username: string) => Object.assign(new URL(mysql.url), { username, password: 'pw' }).href;
const readiness = async () => (await gateway.request('GET', '/health/ready')).status;
const pay = async () => (await gateway.request('POST', '/payments', { body: FIRST_PAYMENTS[0] })).status;

async function doctor(settings = env) {
  const { code, stdout } = await runPaybelt(['doctor', '--json'], settings);
  const findings: { level: string; message: string }[] = JSON.parse(stdout).findings;
  return { code, text: findings.map(({ level, message }) => `${level}: ${message}`).join('\n') };
}

// Everything here runs on accounts that have only the documented grants, and under a prefix.
beforeAll(async () => {
  mysql = await startTestMysql({ args: ['--log-bin=binlog', '--sync-binlog=1'] });
  await asAdmin(`CREATE USER paybelt_migrate IDENTIFIED BY 'pw', paybelt_app IDENTIFIED BY 'pw'`);
  for (const grant of example('docs/deployment.md', 'GRANT').trim().split('\n')) await asAdmin(grant);
  await migrateDatabase({ DATABASE_URL: urlOf('paybelt_migrate') });
  env = { REDIS_URL: `${servers.redis.url}?prefix=shop`, DATABASE_URL: urlOf('paybelt_app') };
}, 180_000);
afterAll(() => mysql.stop());

describe('with a gateway and a processor', () => {
  beforeAll(async () => {
    processor = await bootProcessor(env);
    gateway = await bootGateway(env);
  });
  afterAll(async () => {
    await gateway?.close();
    await processor?.close();
  });

  it('stores and shows a payment with the documented grants, and doctor agrees', async () => {
    const options = { body: FIRST_PAYMENTS[0], headers: { prefer: 'wait=20' } };
    expect(await gateway.request('POST', '/payments', options)).toMatchObject({ status: 200 });
    for (const path of ['/payments?name=DOE', '/events', '/admin/payments/totals'])
      expect(await gateway.request('GET', path)).toMatchObject({ status: 200 });
    expect(await doctor()).toEqual({ code: 0, text: expect.stringMatching(/^ok: .*\nok: .*$/) });
  });

  it('keeps every key and channel of both apps under the prefix', async () => {
    for (const command of ['KEYS *', 'PUBSUB CHANNELS']) {
      // After another test's outage, the apps subscribe to their channels again.
      const names = await until(async () => {
        const listed = (await servers.redis.command(...command.split(' '))).split('\n');
        return listed.length > 3 && listed;
      });
      expect(names.filter((name) => !/^\{?shop:/.test(name))).toEqual([]);
    }
  });

  it.each([
    ['appendonly is switched off', 'CONFIG SET appendonly no', 'CONFIG SET appendonly yes', 'appendonly yes'],
    ['the payments key has another type', 'SET shop:payments x', 'DEL shop:payments', 'payments'],
  ])('is not ready while %s', async (_, breakIt, repair, cause) => {
    await until(async () => (await readiness()) === 200);
    await servers.redis.command(...breakIt.split(' '));
    try {
      await until(async () => (await readiness()) === 503);
      expect(await pay()).toBe(503);
      expect(await doctor()).toEqual({ code: 1, text: expect.stringMatching(`^failure: .*${cause}`) });
    } finally {
      await servers.redis.command(...repair.split(' '));
    }
    await until(async () => (await readiness()) === 200 && (await pay()) === 202);
  });
});

it('has doctor fail a Redis without WAIT under durability=replicas', async () => {
  await servers.redis.command('ACL', 'SETUSER', 'managed', 'on', '>pw', '~*', '&*', '+@all', '-wait');
  const REDIS_URL = `redis://managed:pw@127.0.0.1:${servers.redis.port}?durability=replicas`;
  expect(await doctor({ ...env, REDIS_URL })).toEqual({
    code: 1,
    text: expect.stringMatching(/^failure: .*WAIT/),
  });
});

// No app runs beside this test, since a connection that is opened meanwhile would keep the format for good.
it('has doctor fail a MySQL that stores nothing', async () => {
  await asAdmin(`SET GLOBAL binlog_format = 'STATEMENT'`);
  const { code, text } = await doctor();
  await asAdmin(`SET GLOBAL binlog_format = 'ROW'`);
  expect([code, text]).toEqual([1, expect.stringMatching(/^failure: .*BINLOG_FORMAT/im)]);
});
