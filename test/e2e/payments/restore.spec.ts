// Follows docs/backups.md, for a backup that is older than the kept commits.
import { KeptCommits } from '#payments';
import { Clock, Metrics, RedisQueueClient, settle } from '#platform';
import { bootProcessor, useApps } from '../../support/apps.js';
import { backUp } from '../../support/backup.js';
import {
  acceptPayment,
  aPayment,
  postBatch,
  postPayment,
  readEventLog,
  untilStatus,
  WRONG_TOTALS,
} from '../../support/payments.js';
import { ADMIN_KEY } from '../../support/keys.js';
import { runPaybelt } from '../../support/paybelt-process.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';

const servers = useServers({ each: true });
const apps = useApps(servers, { env: { KEEP_COMMITS_MS: '0' } });

const NOTICE = '/admin/payments/restore-notice';
const notice = async () => (await apps.gateway.request('GET', NOTICE)).body.notice;
const gauge = () => apps.processor.get(Metrics).registry.getSingleMetricAsString('paybelt_mysql_went_back');

async function restoreOnceAged(restore: () => Promise<void>) {
  await settle();
  await until(async () => (await apps.gateway.get(KeptCommits).reach()).bytes === 0);
  await apps.processor.close();
  await restore();
  apps.processor = await bootProcessor(apps.env);
  await settle();
}

it('says what is lost, stores resends, and lets a reader of events go on', async () => {
  const kept = await untilStatus(apps.gateway, await acceptPayment(apps.gateway, aPayment()), 'recorded');
  const restore = await backUp(servers.database);
  // Positions follow MySQL's clock, so this is what a server whose clock is an hour ahead leaves.
  await servers.database.query('UPDATE event_log_head SET commit_position = commit_position + 3600000000');
  const [cash, batch] = [aPayment(), [aPayment(), aPayment()]];
  const sendAll = () =>
    Promise.all([postPayment(apps.gateway, cash, 'cash'), postBatch(apps.gateway, batch, 'batch')]);
  const answers = await sendAll();
  await settle();
  const { cursor } = await readEventLog(apps.gateway);
  expect(await notice()).toBeNull();

  await restoreOnceAged(restore);
  const found = await until(notice);
  expect(found.last_kept_at >= kept.payment_date && found.last_kept_at < found.lost_until).toBe(true);
  expect(await gauge()).toMatch(/ 1$/);

  expect((await sendAll()).map(({ body }) => body)).toEqual(answers.map(({ body }) => body));
  await settle();
  expect(await servers.database.count('payments')).toBe(4);
  expect(await servers.database.query(WRONG_TOTALS)).toEqual([]);
  expect((await readEventLog(apps.gateway, '', cursor)).events).toHaveLength(3);

  expect((await apps.gateway.request('DELETE', NOTICE)).status).toBe(204);
  expect([await notice(), await gauge()]).toEqual([null, expect.stringMatching(/ 0$/)]);
});

it('erases a payer again who is in the backup, or is sent again', async () => {
  const old = await acceptPayment(apps.gateway, aPayment());
  await settle();
  const restore = await backUp(servers.database);
  const payment = aPayment();
  const lost = (await postPayment(apps.gateway, payment, 'lost')).body.id;
  await settle();
  for (const id of [old, lost]) await apps.gateway.request('POST', `/admin/payments/${id}/redact`);

  await restoreOnceAged(restore);
  await until(notice);
  expect(await servers.database.count('payments', 'first_name IS NOT NULL')).toBe(0);
  await postPayment(apps.gateway, payment, 'lost');
  await until(async () => (await servers.database.count('payments', 'redacted_at IS NOT NULL')) === 2);
});

it('lists and closes a period on the command line, after Redis has lost its data', async () => {
  await settle();
  await servers.redis.command('FLUSHALL');
  // The status knows of the processor again only once that has put back the list of queues.
  await until(async () => (await apps.gateway.request('GET', '/admin/status')).body.processors === 1);
  await settle();
  const run = async (...args: string[]) =>
    JSON.parse(
      (
        await runPaybelt(['suspect-periods', ...args, '--json', '--url', apps.gateway.url], {
          ADMIN_KEYS: ADMIN_KEY,
        })
      ).stdout,
    );
  const { data } = await run();
  expect(data).toMatchObject([{ cause: 'redis_lost_data', to_do: expect.stringContaining('sent again') }]);
  expect(await run('close', data[0].id)).toMatchObject({ closed_at: expect.any(String), to_do: null });
  expect((await apps.gateway.request('GET', '/admin/status')).body.problems).toEqual([]);
  expect((await apps.gateway.request('POST', '/admin/suspect-periods/sp_0/close')).status).toBe(404);
});

it('has Redis rewrite its file after an erasure, at most hourly', async () => {
  const rewrites = async () => Number(/aof_rewrites:(\d+)/.exec(await servers.redis.command('INFO'))![1]);
  const before = await rewrites();
  for (let erasure = 0; erasure < 2; erasure++) {
    await apps.gateway.request(
      'POST',
      `/admin/payments/${await acceptPayment(apps.gateway, aPayment())}/redact`,
    );
    await until(async () => (await servers.database.count('payments', 'redacted_at IS NOT NULL')) > erasure);
    await settle();
    await until(async () => (await servers.redis.command('INFO')).includes('aof_rewrite_in_progress:0'));
    expect(await rewrites()).toBe(before + 1);
  }
  await apps.gateway.get(RedisQueueClient).inspector.advanceClock(3_600_000);
  await apps.processor.get(Clock).sync();
  await settle();
  expect(await rewrites()).toBe(before + 2);
});
