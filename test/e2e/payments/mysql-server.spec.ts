import fc from 'fast-check';
import { StorageStatus } from '#payments';
import { Database, Readiness, sqlValue } from '#platform';
import { RedisQueueClient } from '#queue';
import { PAYMENTS_QUEUE } from '#topology';
import {
  bootGateway,
  bootProcessor,
  migrateDatabase,
  type TestGateway,
  type TestProcessor,
} from '../../support/apps.js';
import { createDatabase, type TestDatabase } from '../../support/database.js';
import { acceptPayment, aPayment, postBatch, readEventLog, untilStatus } from '../../support/payments.js';
import { type PrivateMysql, startTestMysql } from '../../support/servers.js';
import { until } from '../../support/until.js';
import { useRedis } from '../../support/use-servers.js';

// Each of these changes what Paybelt's statements would mean, if a session took it over.
const ODD_DEFAULTS = [
  'completion_type = CHAIN',
  `sql_mode = 'NO_BACKSLASH_ESCAPES,ANSI_QUOTES,PAD_CHAR_TO_FULL_LENGTH'`,
  'auto_increment_increment = 7',
  'sql_select_limit = 2',
  'sql_safe_updates = 1',
  'unique_checks = 0',
  'max_join_size = 10',
  `time_zone = '-08:00'`,
  'max_allowed_packet = 4 * 1024 * 1024',
];

const servers = useRedis(undefined, true);
let mysql: PrivateMysql;
let database: TestDatabase;
let gateway: TestGateway;
let processor: TestProcessor;

beforeAll(async () => {
  const args = ['--log-bin=binlog', '--server-id=1', '--character-set-server=latin1'];
  mysql = await startTestMysql({ args: [...args, '--loose-skip-character-set-client-handshake'] });
}, 120_000);
afterAll(() => mysql.stop());

beforeEach(async () => {
  database = await createDatabase(mysql.url);
  await database.query(`SET ${ODD_DEFAULTS.map((setting) => `GLOBAL ${setting}`).join()}`);
  const env = { REDIS_URL: servers.redis.url, DATABASE_URL: database.url };
  await migrateDatabase(env);
  [gateway, processor] = [await bootGateway(env), await bootProcessor(env)];
});

afterEach(async () => {
  await gateway.close();
  await processor.close();
});

const sql = (statement: string) => processor.get(Database).query(statement);
const stats = () => gateway.get(RedisQueueClient).inspector.stats(PAYMENTS_QUEUE);
const untilRows = (reference: unknown, count: number) =>
  until(
    async () => (await sql(`SELECT 1 FROM payments WHERE payment_ref_no = '${reference}'`)).length === count,
    {
      timeout: 40_000,
    },
  );

it('stores text, commits and logs events, whatever the defaults of the server are', async () => {
  const payment = aPayment({ first_name: 'Zoë 😀', last_name: `O'Neil \\' "\\`, metadata: { 'é"': '\\\0' } });
  const { payments } = (await postBatch(gateway, Array(5).fill(payment))).body;
  expect(await untilStatus(gateway, payments[4].id, 'recorded')).toMatchObject({
    ...payment,
    amount: '5000.2500',
  });
  const [{ bytes }] = await sql('SELECT HEX(first_name) AS bytes FROM payments LIMIT 1');
  expect(bytes).toBe(Buffer.from('Zoë 😀').toString('hex').toUpperCase());
  expect((await readEventLog(gateway)).events.map(({ data }) => data.payment_id)).toEqual([1, 2, 3, 4, 5]);

  await sql('CREATE TABLE notes (id INT PRIMARY KEY)');
  await processor.get(Database).run(async (manager) => {
    await manager.query('START TRANSACTION; COMMIT');
    await manager.query('INSERT INTO notes VALUES (1)');
  });
  expect(await database.count('notes')).toBe(1);
});

it('writes literals that mean the same under any sql_mode and character set', async () => {
  const texts = fc.sample(fc.string({ unit: fc.constantFrom(...'\'\\"\0\n\x1a%?`縗é😀 a') }), {
    seed: 3,
    numRuns: 200,
  });
  for (const session of [
    `NAMES gbk, sql_mode = ''`,
    `NAMES latin1, sql_mode = 'NO_BACKSLASH_ESCAPES,ANSI_QUOTES'`,
  ]) {
    const read = await processor.get(Database).run(async (manager) => {
      await manager.query(`SET @mode = @@sql_mode, ${session}`);
      const [row] = await manager.query(
        `SELECT ${texts.map((text, index) => `HEX(${sqlValue(text)}) AS t${index}`)}`,
      );
      await manager.query('SET NAMES utf8mb4 COLLATE utf8mb4_general_ci, sql_mode = @mode');
      return Object.values(row).map((hex) => Buffer.from(hex as string, 'hex').toString());
    });
    expect(read).toEqual(texts);
  }
});

it('stores batches that are larger than max_allowed_packet, with no failed attempt', async () => {
  const metadata = Object.fromEntries(Array.from({ length: 10 }, (_, key) => [key, '"'.repeat(500)]));
  const payment = aPayment({ metadata });
  expect((await postBatch(gateway, Array(600).fill(payment))).status).toBe(202);
  await untilRows(payment.payment_ref_no, 600);
  expect(await stats()).toMatchObject({ delayed: 0, dead: 0 });
});

it('stores the others when a trigger fails for one row, and stays ready', async () => {
  await sql(`CREATE TRIGGER audit BEFORE INSERT ON payments FOR EACH ROW
    IF NEW.first_name = 'ODD' THEN INSERT INTO missing_table VALUES (1); END IF`);
  const payment = aPayment();
  const batch = Array.from({ length: 220 }, (_, index) =>
    index === 100 ? { ...payment, first_name: 'ODD' } : payment,
  );
  const { payments } = (await postBatch(gateway, batch)).body;
  await untilRows(payment.payment_ref_no, 219);
  await processor.get(Database).checkWritable();

  await sql('DROP TRIGGER audit');
  await untilStatus(gateway, payments[100].id, 'recorded');
});

it.each([
  ['binlog_format = STATEMENT', `SET GLOBAL binlog_format = 'STATEMENT'`, `SET GLOBAL binlog_format = 'ROW'`],
  ['a missing table', 'RENAME TABLE event_log TO hidden', 'RENAME TABLE hidden TO event_log'],
])('is not ready with %s, says so, and uses no attempt', async (_, harm, heal) => {
  const applyToAllSessions = async (statement: string) => {
    await database.query(statement);
    const [{ ids }] = await database.query(
      'SELECT GROUP_CONCAT(id) AS ids FROM information_schema.processlist WHERE db = DATABASE() AND id <> CONNECTION_ID()',
    );
    for (const id of ids?.split(',') ?? []) await database.query(`KILL ${id}`).catch(() => undefined);
  };
  await database.query('SET GLOBAL max_join_size = DEFAULT, GLOBAL sql_select_limit = DEFAULT');
  await applyToAllSessions(harm);
  const id = await acceptPayment(gateway, aPayment());
  await until(async () => {
    await processor.get(StorageStatus).probe();
    return (await gateway.get(StorageStatus).problem())?.match(/BINLOG|doesn't exist/);
  });
  expect((await processor.get(Readiness).report()).checks.mysql).toBe('down');
  expect(await stats()).toMatchObject({ delayed: 0, dead: 0 });

  await applyToAllSessions(heal);
  await untilStatus(gateway, id, 'recorded');
  await processor.get(StorageStatus).probe();
  expect(await gateway.get(StorageStatus).problem()).toBeNull();
});
