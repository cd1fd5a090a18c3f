import { createConnection } from 'mysql2/promise';
import { Entity, PrimaryColumn } from 'typeorm';
import { Database, exclusively, Readiness } from '#platform';
import { type BootOptions, bootProcessor, migrateDatabase, type TestProcessor } from '../../support/apps.js';
import { createDatabase } from '../../support/database.js';
import { startTestMysql } from '../../support/servers.js';
import { startProxy } from '../../support/tcp-proxy.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';

const servers = useServers({ each: true });
const cleanUps: (() => unknown)[] = [];
beforeEach(() => migrateDatabase(servers.env));
afterEach(async () => {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
});

async function processorWith(env = {}, options?: BootOptions): Promise<TestProcessor> {
  const processor = await bootProcessor({ ...servers.env, ...env }, options);
  cleanUps.push(() => processor.close());
  return processor;
}

async function holdLock(sql: string) {
  const holder = await createConnection(servers.env.DATABASE_URL);
  cleanUps.push(() => holder.destroy());
  await holder.query('START TRANSACTION');
  await holder.query(sql);
  return holder;
}

it("frees a silent processor's locks within its lease, and keeps those of one that only waits", async () => {
  await servers.database.query('CREATE TABLE notes (id INT PRIMARY KEY) SELECT 1 AS id UNION SELECT 2');
  const proxy = await startProxy(servers.env.DATABASE_URL);
  const live = await processorWith({ QUEUE_LEASE_MS: '3000' });
  const silent = await processorWith({ QUEUE_LEASE_MS: '3000', DATABASE_URL: proxy.url });
  cleanUps.push(() => proxy.close());
  let finish!: () => void;
  const finished = new Promise<void>((resolve) => (finish = resolve));
  const hold = (processor: TestProcessor, id: number) =>
    new Promise<{ done: Promise<unknown> }>((locked) => {
      const done = processor.get(Database).transaction((manager) =>
        exclusively(manager, { name: `note-${id}` }, async () => {
          await manager.query(`SELECT id FROM notes WHERE id = ${id} FOR UPDATE`);
          locked({ done });
          await finished;
        }),
      );
      done.catch(() => undefined);
    });
  const isFree = (id: number) =>
    servers.database
      .query(`SELECT id FROM notes WHERE id = ${id} FOR UPDATE NOWAIT`)
      .then(Boolean, () => false);
  const { done } = await hold(live, 1);
  await hold(silent, 2);
  expect(await isFree(2)).toBe(false);

  proxy.silence();
  await until(() => isFree(2), { timeout: 10_000 });
  // MySQL frees a connection's named locks a moment after its rows.
  const lock = { name: 'note-2', waitSeconds: 5 };
  expect(await live.get(Database).run((manager) => exclusively(manager, lock, async () => {}))).toBe(true);
  expect(await isFree(1)).toBe(false);
  finish();
  expect(await done).toBe(true);
});

it('is not ready while the head of the event log is held', async () => {
  const processor = await processorWith();
  const mysql = async () => (await processor.get(Readiness).report()).checks.mysql;
  await until(async () => (await mysql()) === 'up');
  const holder = await holdLock('SELECT 1 FROM event_log_head FOR UPDATE');
  await until(async () => (await mysql()) === 'down');
  await holder.query('ROLLBACK');
  await until(async () => (await mysql()) === 'up');
});

it("is ready while a row of an application's own table is held, whatever its name", async () => {
  @Entity('department_head')
  class DepartmentHead {
    @PrimaryColumn('int') id!: number;
  }
  await servers.database.query('CREATE TABLE department_head (id INT PRIMARY KEY) SELECT 1 AS id');
  const processor = await processorWith({}, { schemas: [{ entities: [DepartmentHead], migrations: [] }] });
  await holdLock('SELECT id FROM department_head FOR UPDATE');
  await expect(processor.get(Database).checkWritable()).resolves.toBeUndefined();
});

it('leaves a hung server no more statements than the pool has connections', async () => {
  await servers.database.query('CREATE TABLE notes (id INT PRIMARY KEY) SELECT 1 AS id');
  const database = (await processorWith({ DATABASE_POOL_SIZE: '3' })).get(Database);
  await holdLock('SELECT id FROM notes FOR UPDATE');
  const hang = () =>
    database.query('DELETE FROM notes', [], { timeout: 150 }).catch((error) => error.message);
  for (let round = 0; round < 8; round++) {
    expect(await Promise.all([hang(), hang()])).toEqual(Array(2).fill(expect.stringContaining('in time')));
  }
  const hung = `db = DATABASE() AND info = 'DELETE FROM notes'`;
  expect(await servers.database.count('information_schema.processlist', hung)).toBeLessThanOrEqual(3);
});

it('refuses a server that does not go by a session setting, and names the setting', async () => {
  const mysql = await startTestMysql({ args: ['--maximum-div-precision-increment=2'] });
  cleanUps.push(() => mysql.stop());
  const { url } = await createDatabase(mysql.url);
  const problem = 'its div_precision_increment stays 2, and has to be 4';
  await expect(migrateDatabase({ DATABASE_URL: url })).rejects.toThrow(problem);
  await expect((await processorWith({ DATABASE_URL: url })).get(Database).checkWritable()).rejects.toThrow(
    problem,
  );
});
