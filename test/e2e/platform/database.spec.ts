import { inspect } from 'node:util';
import { Database, DependencyDownError, isDataError, isDuplicateKey, MIGRATIONS_TABLE } from '#platform';
import { bootProcessor, migrateDatabase, type TestProcessor } from '../../support/apps.js';
import { createDatabase, openDatabase } from '../../support/database.js';
import { startProxy, type TcpProxy } from '../../support/tcp-proxy.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';

const servers = useServers({ ownMysql: true });

describe('migrate', () => {
  it('makes the database and runs each migration once, when five run at once', async () => {
    const DATABASE_URL = `${servers.env.DATABASE_URL}_new`;
    const runs = await Promise.all(Array.from({ length: 5 }, () => migrateDatabase({ DATABASE_URL })));
    const done = await openDatabase(DATABASE_URL).query(`SELECT name FROM ${MIGRATIONS_TABLE} ORDER BY id`);
    expect(runs.filter((names) => names.length > 0)).toEqual([done.map(({ name }) => name)]);
  });

  it('completes a run that died after its DDL, which commits by itself', async () => {
    const { url, query } = await createDatabase(servers.mysql.url);
    const names = await migrateDatabase({ DATABASE_URL: url });
    await query(`DELETE FROM ${MIGRATIONS_TABLE}`);
    expect(await migrateDatabase({ DATABASE_URL: url })).toEqual(names);
  });
});

describe('Database', () => {
  const POOL_SIZE = 3;
  let proxy: TcpProxy;
  let processor: TestProcessor;
  let database: Database;

  beforeAll(async () => {
    await migrateDatabase(servers.env);
    const { query } = servers.database;
    await query('CREATE TABLE notes (id INT PRIMARY KEY, note VARCHAR(3)) CHARSET utf8mb4');
    await query(`SET GLOBAL time_zone = '+09:00', GLOBAL sql_mode = ''`);
    await query(`INSERT INTO notes VALUES (1, ''), (2, '')`);
    proxy = await startProxy(servers.env.DATABASE_URL);
    const env = { ...servers.env, DATABASE_URL: proxy.url, DATABASE_POOL_SIZE: String(POOL_SIZE) };
    processor = await bootProcessor(env);
    database = processor.get(Database);
  });

  afterAll(async () => {
    await processor.close();
    await proxy.close();
  });

  it('touches no table while the schema is behind', async () => {
    const env = { ...servers.env, DATABASE_URL: (await createDatabase(servers.mysql.url)).url };
    await migrateDatabase(env);
    await openDatabase(env.DATABASE_URL).query(`DELETE FROM ${MIGRATIONS_TABLE} ORDER BY id DESC LIMIT 1`);
    const behind = await bootProcessor({ ...env, REDIS_URL: `${env.REDIS_URL}?prefix=behind` });
    await expect(behind.get(Database).query('SELECT 1')).rejects.toThrow(/run "paybelt migrate"/);
    await migrateDatabase(env);
    await until(() =>
      behind
        .get(Database)
        .checkWritable()
        .then(() => true),
    );
    await behind.close();
  });

  it("works in UTC, utf8mb4 and strict mode, whatever the server's defaults", async () => {
    const [{ now, utc }] = await database.query('SELECT NOW() AS now, UTC_TIMESTAMP() AS utc');
    expect(now).toEqual(utc);
    await database.query('INSERT INTO notes VALUES (6, ?)', ['😀😀😀']);
    expect(await servers.database.count('notes', `note = '😀😀😀'`)).toBe(1);
    expect(await database.query(`INSERT INTO notes VALUES (3, 'long')`).catch(isDataError)).toBe(true);
  });

  it("leaves a statement's values out of its error, whatever logger prints it", async () => {
    const error = await database
      .query('INSERT INTO notes VALUES (3, ?)', ['Zebulon'])
      .catch((error) => error);
    expect(inspect(error, { depth: 5 })).toMatch(/too long/);
    expect(inspect(error, { depth: 5 })).not.toMatch(/Zebulon/);
  });

  it('runs the loser of a deadlock again', async () => {
    let locked = 0;
    const lockBoth = (first: number, second: number) =>
      database.run(async (manager) => {
        await manager.query('START TRANSACTION; SELECT id FROM notes WHERE id = ? FOR UPDATE', [first]);
        locked++;
        await until(() => locked >= 2);
        await manager.query('SELECT id FROM notes WHERE id = ? FOR UPDATE; COMMIT', [second]);
      });
    await Promise.all([lockBoth(1, 2), lockBoth(2, 1)]);
    expect(locked).toBe(3);
  });

  it('commits all or nothing, and leaves no open transaction to the next caller', async () => {
    const inserts = [4, 1].map((id) => `INSERT INTO notes VALUES (${id}, '')`);
    expect(
      await database.query(`START TRANSACTION; ${inserts.join('; ')}; COMMIT`).catch(isDuplicateKey),
    ).toBe(true);
    await Promise.all(Array.from({ length: POOL_SIZE }, () => database.query('COMMIT')));
    expect(await servers.database.count('notes', 'id = 4')).toBe(0);
  });

  it('bounds the wait for a connection, and gets back those that a timeout left busy', async () => {
    const calls = Array.from({ length: 3 * POOL_SIZE }, () =>
      database.query('DO SLEEP(50)', [], { timeout: 200 }).catch((error) => error),
    );
    for (const error of await Promise.all(calls)) expect(error).toBeInstanceOf(DependencyDownError);
    // Calls are refused while the killed statements are still ending, which is long before their 50 s are over.
    await until(() => database.query('SELECT 1'), { timeout: 10_000 });
  });

  it('reports a silent or cut link as an outage, and recovers', async () => {
    proxy.silence();
    await expect(database.query('SELECT 1', [], { timeout: 200 })).rejects.toThrow(DependencyDownError);
    proxy.heal();
    await until(() => database.query('SELECT 1'));
    proxy.after(/SLEEP/, () => proxy.cut());
    await expect(database.query('DO SLEEP(1)')).rejects.toThrow(DependencyDownError);
    await until(() => database.query('SELECT 1'));
  });

  it('leaves a connection to a demoted primary, so that the next can reach the new one', async () => {
    const idOfRefused = await database
      .run(async (manager) => {
        const [{ id }] = await manager.query('SELECT CONNECTION_ID() AS id');
        await manager.query('SET SESSION TRANSACTION READ ONLY');
        await manager.query(`INSERT INTO notes VALUES (5, '')`).catch((error) => {
          throw Object.assign(error, { id });
        });
      })
      .catch((error: DependencyDownError) => (error.cause as { id: number }).id);
    await until(
      async () => !(await servers.database.count('information_schema.PROCESSLIST', `ID = ${idOfRefused}`)),
    );
  });
});

// The log is the whole process's, so no other processor runs beside this test.
it('reports no outage for a query that its own shutdown ends', async () => {
  await migrateDatabase(servers.env);
  const lines: string[] = [];
  const stopping = await bootProcessor(servers.env, { log: (line) => lines.push(line) });
  // A start that has to wait for its first connection logs the same warning.
  lines.length = 0;
  const own = stopping.get(Database);
  const failure = own
    .run(async (manager) => {
      for (;;) await manager.query('SELECT 1');
    })
    .catch((error) => error);
  await stopping.close();
  expect(await failure).toBeInstanceOf(DependencyDownError);
  expect(lines.filter((line) => line.includes('MySQL is unavailable'))).toEqual([]);
});
