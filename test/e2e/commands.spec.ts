import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { RedisQueueClient } from '#queue';
import { migrateDatabase } from '../support/apps.js';
import { example } from '../support/examples.js';
import { ADMIN_KEY, API_KEY } from '../support/keys.js';
import {
  type Env,
  PAYBELT_MAIN,
  PaybeltProcess,
  runPaybelt,
  startGateway,
} from '../support/paybelt-process.js';
import { makeTempFolder, removeFolder } from '../support/temp-folder.js';
import { until } from '../support/until.js';
import { FIRST_PAYMENTS, postJson, startUp, type Up } from '../support/up.js';
import { useServers } from '../support/use-servers.js';

const folder = makeTempFolder('commands');
afterAll(() => removeFolder(folder));

const paybelt = (line: string, env?: Env) => runPaybelt(line.split(' '), env, { cwd: folder });

async function json(line: string, env?: Env) {
  const { code, stdout } = await paybelt(`${line} --json`, env);
  return { code, ...JSON.parse(stdout) };
}

describe('beside a running `up`', () => {
  let up: Up;
  beforeAll(async () => {
    // As an editor on Windows saves it.
    const dotEnv = '\ufeffexport WEBHOOK_SOURCE_MY_SHOP = "Shopify:a-secret-of-the-shop" # ours\r\nPORT=\r\n';
    writeFileSync(join(folder, '.env'), dotEnv);
    up = await startUp(folder, { PROVIDER_TIMEOUT_MS: '1000' });
  }, 180_000);
  afterAll(() => up.stop());

  it('status and doctor find it, and find it well', async () => {
    expect(await paybelt('status')).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^payments .*All is well/ms),
    });
    const { code, findings } = await json('doctor');
    expect(findings.filter(({ level }: any) => level !== 'ok')).toEqual([]);
    expect(code).toBe(0);
  });

  it('payment shows the fields as text, and the timeline', async () => {
    const payment = { ...FIRST_PAYMENTS[1], payment_mode: 'CHEQUE\u202e' };
    const { body } = await postJson(`${up.url}/payments`, payment, { 'idempotency-key': 'order-1' });
    await until(() => up.database.count('payments', `id = x'${body.id.slice('pay_'.length)}'`));
    const { stdout } = await paybelt('payment 985.65');
    expect(stdout).toMatch(/CHEQUE\\u202e.*985\.6500.*status=recorded/s);
    expect(await json('payment order-1')).toMatchObject({
      code: 0,
      data: [{ id: body.id }],
      events: [{ status: 'recorded' }],
    });
    expect(await json('payment unknown')).toMatchObject({ code: 1, data: [] });
  });

  it('webhook signs for its source, and reports a refusal', async () => {
    writeFileSync(join(folder, 'order.json'), '{"id": 9007199254740993}');
    expect((await paybelt('webhook my-shop --type orders/paid --id one --body order.json')).code).toBe(0);
    const [row] = await until(async () => {
      const rows = await up.database.query("SELECT * FROM webhook_events WHERE delivery_id = 'one'");
      return rows.length > 0 && rows;
    });
    expect([row.event_type, row.body].map(String)).toEqual(['orders/paid', '{"id": 9007199254740993}']);
    expect(await json('webhook my-shop', { WEBHOOK_SOURCE_MY_SHOP: 'shopify:another' })).toMatchObject({
      code: 1,
      status: 401,
    });
    expect((await paybelt('webhook other')).stderr).toContain('WEBHOOK_SOURCE_OTHER is not set');
  });

  it('dead-letters lists, replays and discards', async () => {
    execFileSync(
      'redis-cli',
      ['-u', up.redisUrl.replace('//:', '//default:'), 'RPUSH', 'payments', '{"a":1}', '{"a":2}'],
      { stdio: 'pipe' },
    );
    const dead = async () =>
      ((await (await fetch(`${up.url}/admin/queues/payments/dead-letters`)).json()) as any).data;
    await until(async () => (await dead()).length === 2);
    expect(await json('status')).toMatchObject({
      code: 1,
      problems: [expect.stringContaining('There are dead letters. payments has 2.')],
    });
    const [{ cause, count }] = (await json('dead-letters')).data;
    expect(count).toBe(2);
    expect((await paybelt('dead-letters list payments --limit 1')).stdout).toMatch(
      /\{"a":\d\}\nThere are more/,
    );
    expect(await json(`dead-letters replay payments --cause ${cause}`)).toEqual({ code: 0, count: 2 });
    const [{ id }] = await until(async () => (await dead()).length === 2 && dead());

    expect((await paybelt('dead-letters discard payments --all')).code).toBe(2);
    expect((await paybelt('dead-letters replay payments')).code).toBe(2);
    expect((await paybelt('dead-letters replay paymnets --all')).stderr).toContain(
      'There is no queue "paymnets"',
    );
    expect(await json(`dead-letters discard payments ${id} unknown --yes`)).toEqual({ code: 1, count: 1 });
    expect(await json('dead-letters discard payments --all --yes')).toEqual({ code: 0, count: 1 });
    expect(await dead()).toEqual([]);
  });

  it('subscriptions lists, purges and unbinds', async () => {
    const client = new RedisQueueClient({ url: up.redisUrl });
    await client.bind('news', 'abandoned');
    await client.broadcast('news', 'daily', {});
    await client.close();
    expect((await paybelt('subscriptions')).stdout).toMatch(/^news +abandoned +1 /m);
    expect((await paybelt('subscriptions purge news abandoned')).code).toBe(2);
    expect(await json('subscriptions purge news abandoned --yes')).toEqual({ code: 0, count: 1 });
    expect((await paybelt('subscriptions unbind olds abandoned')).stderr).toContain('No queue "abandoned"');
    expect((await paybelt('subscriptions unbind news abandoned')).code).toBe(0);
    expect((await paybelt('subscriptions')).stdout).not.toContain('abandoned');
  });

  /** Two tests run `demo`. Each waits for all of its rows, and counts only those after the other's. */
  async function countLaterDemoPayments() {
    const [{ last }] = await up.database.query('SELECT COALESCE(MAX(payment_id), 0) AS last FROM payments');
    return (condition = 'TRUE') =>
      up.database.count('payments', `payment_id > ${last} AND payment_ref_no LIKE 'DEMO-%' AND ${condition}`);
  }

  it('demo sends as many payments as it is asked to, and charges some', async () => {
    const count = await countLaterDemoPayments();
    expect(await json('demo --count 250 --rate 1000')).toMatchObject({ code: 0, accepted: 250 });
    await until(async () => (await count()) === 250);
    await until(() => count("status = 'succeeded'"));
  });

  it("runs the manual's examples", async () => {
    const countDemoPayments = await countLaterDemoPayments();
    await postJson(`${up.url}/payments`, FIRST_PAYMENTS[2]);
    await until(() => up.database.count('payments', "payment_ref_no = 'ABC-XYZ'"));
    const script = `paybelt() { node '${PAYBELT_MAIN}' "$@"; }\n${example('docs/cli.md', 'paybelt status')}`;
    const shell = new PaybeltProcess('sh', ['-ec', script], {}, folder);
    expect([(await shell.exited).code, shell.output]).toEqual([0, expect.stringContaining('JACOBS')]);
    await until(() =>
      up.database.count('webhook_events', "source = 'default' AND event_type = 'order.paid'"),
    );
    await until(async () => (await countDemoPayments()) === 50);
  });
});

describe("on the user's own servers", () => {
  const servers = useServers({ ownMysql: true, each: true });

  it('migrate is safe five at once, and doctor misses it before', async () => {
    expect(await paybelt('doctor', servers.env)).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('run `paybelt migrate`'),
    });
    const runs = await Promise.all(Array.from({ length: 5 }, () => json('migrate', servers.env)));
    expect(runs.map(({ code }) => code)).toEqual([0, 0, 0, 0, 0]);
    expect(runs.filter(({ applied }) => applied.length > 0)).toHaveLength(1);
  });

  it('the commands need a key, and demo needs --force', async () => {
    await migrateDatabase(servers.env);
    const gateway = await startGateway(servers.env);
    const url = `--url ${gateway.url}`;
    await postJson(`${gateway.url}/payments`, FIRST_PAYMENTS[0], { authorization: `Bearer ${API_KEY}` });
    expect(await paybelt(`status ${url}`)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('Set ADMIN_KEYS'),
    });
    expect(await json(`status ${url}`, { ADMIN_KEYS: ADMIN_KEY })).toMatchObject({
      code: 1,
      problems: [expect.stringContaining('No processor is running.')],
    });
    expect(await paybelt(`demo ${url}`, { API_KEYS: API_KEY })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('--force'),
    });
    await gateway.stop();
    expect(await json(`status ${url}`)).toEqual({ code: 3, error: expect.stringContaining(gateway.url) });
  });

  it('doctor names each setting that can lose a payment, and no password', async () => {
    await migrateDatabase(servers.env);
    await servers.redis.command(
      'CONFIG',
      'SET',
      'appendfsync',
      'everysec',
      'maxmemory-policy',
      'allkeys-lru',
      'no-appendfsync-on-rewrite',
      'yes',
    );
    const setGlobals = (flush: number, packet: number) =>
      servers.database.query(
        `SET GLOBAL innodb_flush_log_at_trx_commit = ${flush}, GLOBAL max_allowed_packet = ${packet}`,
      );
    await setGlobals(2, 2 ** 24);
    await servers.database.query('ALTER TABLE audit_entries ENGINE = MyISAM');
    const { code, stdout } = await paybelt('doctor', { ...servers.env, WEBHOOK_SOURCE_DEFAULT: 'none' });
    await setGlobals(1, 2 ** 27);
    expect(code).toBe(1);
    for (const name of [
      'appendfsync',
      'maxmemory-policy',
      'no-appendfsync-on-rewrite',
      'innodb_flush_log_at_trx_commit',
      'max_allowed_packet',
      'audit_entries ENGINE',
    ]) {
      expect(stdout).toMatch(new RegExp(`^FAILURE .*${name}`, 'm'));
    }
    expect(stdout).not.toMatch(new RegExp(`${servers.redis.password}|${servers.mysql.password}`));
  });

  it('doctor warns of a Redis that is not checked or has no limit', async () => {
    await servers.redis.command('CONFIG', 'SET', 'maxmemory', 0);
    const { findings } = await json('doctor', { REDIS_URL: `${servers.redis.url}?durability=none` });
    expect(findings).toMatchObject([
      { level: 'warning', message: expect.stringContaining('durability=none') },
      { level: 'warning', message: expect.stringContaining('set maxmemory') },
      { level: 'failure', message: expect.stringContaining('DATABASE_URL: must be set') },
    ]);
  });

  it('doctor reports servers that do not answer', async () => {
    servers.redis.freeze();
    await servers.mysql.kill();
    const answer = await json('doctor', servers.env);
    await servers.mysql.start();
    expect(answer).toMatchObject({
      code: 1,
      findings: [
        { message: expect.stringContaining('REDIS_URL') },
        { message: expect.stringContaining('DATABASE_URL') },
      ],
    });
  });
});

it('says so when another web server answers', async () => {
  const server = createServer((_, response) => response.end('<html>')).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const answer = await json(`status --url 127.0.0.1:${(server.address() as AddressInfo).port}`);
  server.close();
  expect(answer).toEqual({ code: 1, error: expect.stringContaining('is not a Paybelt gateway') });
});

it('key makes a new key each time', async () => {
  const [first, second] = await Promise.all([paybelt('key'), json('key')]);
  expect(first.stdout).toMatch(/^[0-9a-f]{64}\n$/);
  expect(second.key).not.toBe(first.stdout.trim());
});

it('exits with 2 on wrong usage', async () => {
  expect(await paybelt('stauts')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Did you mean status?'),
  });
  expect(await json('demo --count 0')).toEqual({ code: 2, error: expect.stringContaining('--count') });
});

it('has help for each command, and each is in the manual', async () => {
  const commands = (await paybelt('--help')).stdout.match(/(?<=^ {2})(?!help)[a-z][\w-]+/gm)!;
  expect(commands).toEqual(expect.arrayContaining(['up', 'status', 'dead-letters', 'demo']));
  for (const command of commands) {
    expect(await paybelt(`${command} --help`)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(`Usage: paybelt ${command}`),
    });
    expect(readFileSync('docs/cli.md', 'utf8')).toContain(`paybelt ${command}`);
  }
});
