// What release 0.2 may have left unfinished: a loss that is not reconciled, and events that it had still to log.
import { settle } from '#platform';
import { bootProcessor, migrateDatabase, useApps } from '../../support/apps.js';
import { acceptPayment, aPayment, readEventLog } from '../../support/payments.js';
import { useServers } from '../../support/use-servers.js';

const servers = useServers({ each: true });
const apps = useApps(servers);

async function migrateAgain(name: string, statements: string[]) {
  await apps.processor.close();
  for (const sql of statements) await servers.database.query(sql);
  await servers.database.query(`DELETE FROM paybelt_migrations WHERE name LIKE '${name}%'`);
  await migrateDatabase(apps.env);
  apps.processor = await bootProcessor(apps.env);
}

it('makes suspect periods of its losses and its notice', async () => {
  const [from, to] = ['2027-01-01T10:00:00.000Z', '2027-01-01T11:00:00.000Z'];
  const notice = { noticed_at: to, last_kept_at: from, lost_until: to };
  await servers.redis.command('HSET', 'paybelt:mysql-state', 'notice', JSON.stringify(notice));
  await migrateAgain('CarryOverLosses', [
    `CREATE TABLE unreconciled_losses AS SELECT 'bank' AS provider, TIMESTAMP '2027-01-01 10:00:00' AS starts_at,
       TIMESTAMP '2027-01-01 11:00:00' AS ends_at, FALSE AS is_certain`,
  ]);
  const get = async (path: string) => (await apps.gateway.request('GET', path)).body;
  expect(await get('/admin/payments/restore-notice')).toEqual({ notice });
  expect((await get('/admin/suspect-periods')).data).toMatchObject([
    { from, to, cause: 'redis_lost_data', provider: 'bank', to_do: expect.stringContaining('has no list') },
    { from, to, cause: 'mysql_went_back', provider: null, closed_at: null },
  ]);
});

it('logs the events of what a processor of release 0.1 stored last, each once', async () => {
  const logged = await acceptPayment(apps.gateway, aPayment());
  await settle();
  const old = `pay_${'ab'.repeat(20)}`;
  await migrateAgain('LogMissingEvents', [
    `INSERT INTO payments (id, payment_date, amount, status, provider)
       VALUES (x'${old.slice(4)}', UTC_TIMESTAMP(), 3, 'succeeded', 'stripe')`,
    `INSERT INTO payment_events SELECT MAX(payment_id), 1, NOW(), '{"type":"status","status":"succeeded"}' FROM payments`,
    'CREATE TABLE payment_totals AS SELECT UTC_DATE() - INTERVAL 1 DAY AS day, NOW() AS changed_at',
  ]);
  const later = await acceptPayment(apps.gateway, aPayment());
  await settle();
  expect((await readEventLog(apps.gateway)).events.map(({ type, data }) => [type, data.id])).toEqual([
    ['payment.recorded', logged],
    ['payment.pending', old],
    ['payment.succeeded', old],
    ['payment.recorded', later],
  ]);
});
