// MySQL fails over while Redis promotes a replica that was missing, so that neither can vouch for the other.
import type { Connection } from 'mysql2/promise';
import { Commits, KeptCommits, SuspectPeriods } from '#payments';
import { RedisQueueClient, settle } from '#platform';
import { bootProcessor, useApps } from '../../support/apps.js';
import { backUp } from '../../support/backup.js';
import { acceptPayment, aPayment } from '../../support/payments.js';
import { useServers } from '../../support/use-servers.js';

const servers = useServers({ each: true });
const apps = useApps(servers);

const LOSS = [{ cause: 'mysql_went_back', provider: null }];
/** Makes the keys with the second prefix a copy of those with the first. */
const COPY_KEYS = `
  for _, key in ipairs(redis.call('KEYS', ARGV[2] .. '*')) do redis.call('DEL', key) end
  for _, key in ipairs(redis.call('KEYS', ARGV[1] .. '*')) do redis.call('COPY', key, ARGV[2] .. key:sub(#ARGV[1] + 1)) end`;

/** Resolves to the function that takes the kept commits back to now. */
async function loseReplica() {
  const copy = (from: string, to: string) =>
    apps.gateway.get(RedisQueueClient).command('', 'EVAL', COPY_KEYS, 0, from, to);
  await copy('{paybelt:commits}:', 'replica:');
  return () => copy('replica:', '{paybelt:commits}:');
}

/** The head then names another server than the one that answers, as it does on a promoted replica. */
const failOver = (writer: Connection) => writer.query(`UPDATE event_log_head SET server = 'old'`);

async function store() {
  await acceptPayment(apps.gateway, aPayment());
  await settle();
}

async function periods() {
  await apps.processor.get(Commits).sync();
  return apps.gateway.get(SuspectPeriods).open();
}

it('puts back what Redis has, and opens a suspect period if a processor has seen a later commit', async () => {
  await store();
  const restore = await backUp(servers.database);
  await store();
  const promote = await loseReplica();
  await store();
  await restore((writer) => Promise.all([failOver(writer), promote()]));
  expect([await periods(), await servers.database.count('payments')]).toMatchObject([LOSS, 2]);
});

it('opens one in a new processor too, if MySQL has a commit of which Redis knows nothing', async () => {
  await store();
  const promote = await loseReplica();
  await store();
  const restore = await backUp(servers.database);
  await store();
  await apps.processor.close();
  await restore((writer) => Promise.all([failOver(writer), promote()]));
  apps.processor = await bootProcessor(apps.env);
  expect([await periods(), await servers.database.count('payments')]).toMatchObject([LOSS, 2]);
});

it('opens none if only Redis has gone back', async () => {
  await settle();
  const promote = await loseReplica();
  await store();
  await promote();
  expect(await periods()).toEqual([]);
});

it('opens none if only MySQL fails over, with a commit that nobody has confirmed', async () => {
  await store();
  const kept = apps.gateway.get(KeptCommits);
  await apps.processor.close();
  const { position } = await kept.state();
  jest.spyOn(kept, 'confirm').mockResolvedValueOnce(true);
  await apps.gateway.get(Commits).commit({ statements: ['DO 1'] });
  expect(await kept.state()).toMatchObject({ position });
  await servers.database.query(`UPDATE event_log_head SET server = 'old'`);
  apps.processor = await bootProcessor(apps.env);
  expect(await periods()).toEqual([]);
});
