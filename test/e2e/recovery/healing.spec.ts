// MySQL loses commits under running apps, and Redis still has their copies.
import { Commits, KeptCommits, PaymentHooks, SuspectPeriods } from '#payments';
import { RedisQueueClient, settle } from '#platform';
import { bootProcessor, useApps } from '../../support/apps.js';
import { backUp } from '../../support/backup.js';
import { acceptPayment, aPayment, postBatch, readEventLog } from '../../support/payments.js';
import { useServers } from '../../support/use-servers.js';

const servers = useServers({ each: true });
const apps = useApps(servers);

const FACTS = ['payments', 'payment_events', 'payment_operations', 'event_log'];
const facts = () => Promise.all(FACTS.map((table) => servers.database.query(`SELECT * FROM ${table}`)));
const redis = <Reply>(name: string, ...args: (string | number)[]) =>
  apps.gateway.get(RedisQueueClient).command<Reply>('', name, ...args);
const periods = () => apps.gateway.get(SuspectPeriods).open();

async function store(count: number) {
  await postBatch(
    apps.gateway,
    Array.from({ length: count }, () => aPayment({ first_name: "Zoë O'Brien" })),
  );
  await settle();
}

it('puts the lost commits back with their row numbers and positions, before it stores a new payment', async () => {
  await store(2);
  const restore = await backUp(servers.database);
  // A refused INSERT uses up row numbers, which leaves a gap that a replay has to leave too.
  await servers.database.query('ALTER TABLE payments AUTO_INCREMENT = 70');
  await store(3);
  await store(1);
  const [before, log] = [await facts(), await readEventLog(apps.gateway)];

  await restore();
  const id = await acceptPayment(apps.gateway, aPayment());
  await settle();
  const [payments] = await facts();
  expect(payments.slice(0, -1)).toEqual(before[0]);
  expect((await readEventLog(apps.gateway)).events.slice(0, -1)).toEqual(log.events);
  expect((await readEventLog(apps.gateway, '', log.cursor)).events).toMatchObject([{ data: { id } }]);
  expect(await periods()).toEqual([]);
});

it('heals while idle, twice from the same backup, and with two processors', async () => {
  const second = await bootProcessor(apps.env);
  try {
    const restore = await backUp(servers.database);
    for (let loss = 0; loss < 2; loss++) {
      for (let commit = 0; commit < 3; commit++) await store(2);
      const before = await facts();
      await restore();
      await Promise.all([apps.processor, second].map((app) => app.get(Commits).sync()));
      expect(await facts()).toEqual(before);
    }
    expect(await periods()).toEqual([]);
  } finally {
    await second.close();
  }
});

it('keeps the commit of a processor that never confirmed it', async () => {
  await settle();
  const restore = await backUp(servers.database);
  const confirm = jest.spyOn(apps.processor.get(KeptCommits), 'confirm').mockResolvedValueOnce(true);
  await store(2);
  expect(confirm).toHaveBeenCalled();
  const before = await facts();
  await restore();
  await settle();
  expect([await facts(), await periods()]).toEqual([before, []]);
});

it("puts back what an application's hook and a gateway have written", async () => {
  const { query } = servers.database;
  await query('CREATE TABLE notes (text VARCHAR(50) PRIMARY KEY)');
  apps.processor.get(PaymentHooks).register({
    write: (manager, [{ first_name }]) => manager.query('INSERT INTO notes VALUES (?)', [first_name]),
  });
  await settle();
  const restore = await backUp(servers.database);
  await store(1);
  await apps.gateway.get(Commits).transaction((manager) => manager.query(`INSERT INTO notes VALUES ('b')`));
  const binaries = [Buffer.from('c')];
  await apps.processor.get(Commits).commit({ binaries, last: ['INSERT INTO notes VALUES (@binary0)'] });
  await restore();
  await settle();
  expect((await query('SELECT text FROM notes')).map(({ text }) => text)).toEqual(['b', 'c', "Zoë O'Brien"]);
});

it('opens a suspect period for commits without copies, and still puts back the later ones', async () => {
  await store(1);
  const restore = await backUp(servers.database);
  await store(2);
  await apps.processor.get(KeptCommits).discard();
  await store(4);
  const { cursor } = await readEventLog(apps.gateway);
  await restore();
  await settle();
  expect(await servers.database.count('payments')).toBe(5);
  expect(await periods()).toMatchObject([{ cause: 'mysql_went_back', provider: null }]);
  await store(1);
  expect((await readEventLog(apps.gateway, '', cursor)).events).toHaveLength(1);
});

it('runs no copy that another program has written to Redis', async () => {
  await settle();
  const restore = await backUp(servers.database);
  await store(1);
  const key = '{paybelt:commits}:copies';
  for (const id of await redis<string[]>('HKEYS', key)) {
    await redis('HSET', key, id, (await redis<string>('HGET', key, id)).replace('5000.25', '9000.25'));
  }
  await restore();
  await settle();
  expect([await servers.database.count('payments'), (await periods()).length]).toEqual([0, 1]);
});

it('refuses a former primary, until the copies are discarded', async () => {
  await store(1);
  const restoreOldPrimary = await backUp(servers.database);
  // The head names another server than the one that answers, as it does on a promoted replica.
  await servers.database.query(`UPDATE event_log_head SET server = 'old'`);
  await store(1);
  await redis('HSET', '{paybelt:commits}:state', 'server', 'promoted');
  await restoreOldPrimary();

  const commits = apps.processor.get(Commits);
  await expect(commits.commit({ statements: ['DELETE FROM payments'] })).rejects.toThrow('former primary');
  expect(await servers.database.count('payments')).toBe(1);
  await apps.processor.get(KeptCommits).discard();
  await settle();
  expect(await periods()).toMatchObject([{ cause: 'mysql_went_back' }]);
});

it('gives up the copies of webhooks first when Redis fills, and then says to send only those again', async () => {
  await settle();
  const restore = await backUp(servers.database);
  const commit = { isWebhooks: true, binaries: [Buffer.alloc(100_000)], last: ['DO @binary0'] };
  await apps.processor.get(Commits).commit(commit);
  await store(2);
  await redis('SETRANGE', 'ballast', 30 * 2 ** 20, '.');
  await redis('CONFIG', 'SET', 'maxmemory', 56 * 2 ** 20);
  await settle();
  await restore();
  await settle();
  expect(await servers.database.count('payments')).toBe(2);
  expect(await periods()).toMatchObject([{ cause: 'webhooks_lost', provider: null }]);
});

it('does not age the copies while MySQL is away', async () => {
  await store(1);
  const kept = apps.processor.get(KeptCommits);
  const { since } = await kept.reach();
  await apps.processor.close();
  await apps.gateway.get(RedisQueueClient).inspector.advanceClock(3_600_000);
  apps.processor = await bootProcessor(apps.env);
  await settle();
  expect([since, (await apps.gateway.get(KeptCommits).reach()).since]).toEqual([expect.any(Date), since]);
});
