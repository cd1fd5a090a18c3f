import { execSync } from 'node:child_process';
import { once } from 'node:events';
import {
  chmodSync,
  existsSync,
  mkdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { connect, createServer, type Server } from 'node:net';
import { join } from 'node:path';
import { requireBinary } from '../../apps/cli/src/servers/binaries.js';
import { freePort } from '../../apps/cli/src/servers/free-port.js';
import { API_KEY } from '../support/keys.js';
import { answersOk, runPaybelt, spawnPaybelt } from '../support/paybelt-process.js';
import { whereId } from '../support/payments.js';
import { childrenOf, isAlive } from '../support/processes.js';
import { makeTempFolder, removeFolder } from '../support/temp-folder.js';
import { until } from '../support/until.js';
import { FIRST_PAYMENTS, postJson, startUp, type Up } from '../support/up.js';
import { useServers } from '../support/use-servers.js';

jest.setTimeout(180_000);

const folder = makeTempFolder('up');
const commandOf = (pid: number) => readFileSync(`/proc/${pid}/cmdline`, 'utf8');
afterAll(() => removeFolder(folder));

describe('paybelt up, from its first start to a crash', () => {
  // Where the machine's own servers hold these ports already, they are taken all the same.
  const knocks: number[] = [];
  let occupants: Server[];
  let up: Up;
  beforeAll(async () => {
    occupants = [6379, 3306].map((port) =>
      createServer((socket) => {
        knocks.push(port);
        socket.destroy();
      })
        .on('error', () => undefined)
        .listen(port, '127.0.0.1'),
    );
    up = await startUp(folder, { TZ: 'Asia/Tokyo' });
    const commands = [
      up.stdout.match(/curl .*/)![0],
      ...FIRST_PAYMENTS.slice(1).map(
        (payment) =>
          `curl -i -X POST localhost:${new URL(up.url).port}/payments -H "Content-Type: application/json" -d '${JSON.stringify(payment)}'`,
      ),
    ];
    for (const [place, command] of commands.entries()) {
      const answer = execSync(command, { stdio: 'pipe', env: { PATH: process.env.PATH } }).toString();
      expect(answer).toMatch(
        /^HTTP\/1.1 202.*^location: \/payments\/pay_.*"Payment details accepted successfully"/ims,
      );
      // The processor stores two batches at once, so a payment could overtake one that is not stored yet.
      await until(() => up.stdout.match(/^Stored pay_/gm)?.length === place + 1);
    }
  });
  afterAll(async () => {
    for (const occupant of occupants) occupant.close();
    await up?.stop();
  });

  it('stores the first three payments as rows 1 to 3', async () => {
    expect(
      await up.database.query('SELECT payment_id, first_name, amount FROM payments ORDER BY 1 LIMIT 3'),
    ).toEqual([
      { payment_id: '1', first_name: 'JOHN', amount: '5000.2500' },
      { payment_id: '2', first_name: 'MARY', amount: '985.6500' },
      { payment_id: '3', first_name: 'ANN', amount: '15.2500' },
    ]);
  });

  it("dates them in UTC, whatever the machine's zone", async () => {
    const isRecent = 'ABS(TIMESTAMPDIFF(MINUTE, payment_date, UTC_TIMESTAMP())) < 10 AND payment_id <= 3';
    expect(await up.database.count('payments', isRecent)).toBe(3);
  });

  it('prints a way into the database, and no secret', () => {
    const [client] = up.stdout.match(/\w+ --defaults-file=.*/)!;
    expect(execSync(client, { input: 'SELECT last_name FROM payments' }).toString()).toContain('JACOBS');
    const state = JSON.parse(readFileSync(join(folder, '.paybelt/up.json'), 'utf8'));
    for (const name of ['redisPassword', 'mysqlPassword', 'secretsKey', 'simulatorSecret']) {
      expect(up.output).not.toContain(state[name]);
    }
    expect(statSync(join(folder, '.paybelt')).mode & 0o777).toBe(0o700);
  });

  it('leaves the usual ports to their holders, and listens on 127.0.0.1 alone', async () => {
    expect(knocks).toEqual([]);
    for (const url of [up.url, up.redisUrl, up.database.url]) {
      const socket = connect(Number(new URL(url).port), '127.0.0.2');
      await expect(once(socket, 'connect')).rejects.toThrow('ECONNREFUSED');
    }
  });

  it('charges through the simulator and takes unsigned webhooks', async () => {
    const card = { currency: 'usd', provider: 'stripe', payment_method: 'pm_card_visa' };
    const { body } = await postJson(
      `${up.url}/payments`,
      { ...FIRST_PAYMENTS[0], ...card },
      { 'idempotency-key': 'one' },
    );
    expect((await postJson(`${up.url}/webhook`, { hello: 'world' })).status).toBe(200);
    await until(() => up.database.count('payments', `${whereId(body.id)} AND status = 'succeeded'`));
    await until(() => up.database.count('webhook_events', "source = 'default'"));
    await until(() => up.database.count('webhook_events', "source = 'simulator'"));
  });

  it("takes a hosted checkout at either simulator, and PayPal's webhook", async () => {
    for (const provider of ['stripe', 'paypal']) {
      const checkout = {
        currency: 'usd',
        provider,
        checkout: 'hosted',
        return_url: 'https://shop.example/back',
      };
      const headers = { 'content-type': 'application/json', 'idempotency-key': provider, prefer: 'wait=20' };
      const body = JSON.stringify({ ...FIRST_PAYMENTS[0], ...checkout });
      const payment = (await (
        await fetch(`${up.url}/payments`, { method: 'POST', headers, body })
      ).json()) as any;
      await fetch(`${payment.next_action.redirect_url}?pay`, { redirect: 'manual' });
      await until(() => up.database.count('payments', `${whereId(payment.id)} AND status = 'succeeded'`));
    }
    await until(() => up.database.count('webhook_events', "source = 'paypal'"));
  });

  it('refuses a second start on the same data or the same port', async () => {
    const sameData = await runPaybelt(['up'], { PORT: `${await freePort()}` }, { cwd: folder });
    expect(sameData).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/DATA_DIR.*another `paybelt up`/),
    });
    const samePort = await runPaybelt(['up'], { PORT: new URL(up.url).port });
    expect(samePort).toMatchObject({ code: 1, stderr: expect.stringMatching(/PORT.*taken/) });
  });

  it('starts its parts again when they are killed', async () => {
    const parts = childrenOf(up.pid).filter((pid) => !commandOf(pid).includes('tether'));
    expect(parts).toHaveLength(4);
    for (const pid of parts) process.kill(pid, 'SIGKILL');
    await until(() => !parts.some(isAlive));
    await until(() => answersOk(`${up.url}/health/ready`), { timeout: 50_000 });
    const { body } = await postJson(`${up.url}/payments`, FIRST_PAYMENTS[0]);
    await until(() => up.database.count('payments', whereId(body.id)), { timeout: 50_000 });
  });

  // With a limit of 0 on the size of files every write fails, as on a full disk. Children inherit the limit.
  const limitFiles = (pid: number, size: string) => execSync(`prlimit --pid ${pid} --fsize=${size}:`);
  const fillDisk = async () => {
    const seen = up.stderr.length;
    const redis = childrenOf(up.pid).find((pid) => /^(?!.*tether).*redis-server/s.test(commandOf(pid)))!;
    for (const pid of [up.pid, redis]) limitFiles(pid, '0');
    expect((await postJson(`${up.url}/payments`, FIRST_PAYMENTS[0])).status).toBe(503);
    await until(() => /Redis did not start[^]*Trying again/.test(up.stderr.slice(seen)));
  };

  it('starts Redis again once a full disk has room', async () => {
    const seen = up.stderr.length;
    await fillDisk();
    limitFiles(up.pid, 'unlimited');
    await until(() => up.stderr.slice(seen).includes('Redis is running again.'), { timeout: 50_000 });
    await until(() => answersOk(`${up.url}/health/ready`));
  });

  it('stops everything on Ctrl-C, on a full disk too, and has the same data at the same address afterwards', async () => {
    const stored = await up.database.count('payments');
    await fillDisk();
    const parts = childrenOf(up.pid);
    const { url } = up.database;
    up.signal('SIGINT');
    expect(await up.exited).toEqual({ code: 0, signal: null });
    await until(() => !parts.some(isAlive));
    up = await startUp(folder);
    expect(up.database.url).toBe(url);
    expect(await up.database.count('payments')).toBe(stored);
  });

  it('leaves no process behind when it is killed', async () => {
    const parts = childrenOf(up.pid);
    await up.kill();
    await until(() => !parts.some(isAlive), { timeout: 40_000 });
    up = await startUp(folder);
  });
});

describe("paybelt up on the user's own servers", () => {
  const servers = useServers();
  let up: Up;
  afterAll(() => up?.stop());

  it('asks for keys and has no simulator', async () => {
    const cwd = join(folder, 'own');
    mkdirSync(cwd);
    writeFileSync(join(cwd, '.env'), `API_KEYS=${API_KEY}\n`);
    up = await startUp(cwd, servers.env);
    const headers = { authorization: `Bearer ${API_KEY}`, 'idempotency-key': 'one' };
    const card = {
      ...FIRST_PAYMENTS[0],
      currency: 'usd',
      provider: 'stripe',
      payment_method: 'pm_card_visa',
    };
    expect((await postJson(`${up.url}/payments`, FIRST_PAYMENTS[0])).status).toBe(401);
    expect((await postJson(`${up.url}/payments`, card, headers)).status).toBe(400);
    expect((await postJson(`${up.url}/payments`, FIRST_PAYMENTS[0], headers)).status).toBe(202);
    await until(() => servers.database.count('payments'));
    expect(up.output).not.toContain(API_KEY);
  });

  it('stops with a line that names a setting that an app refuses', async () => {
    const env = { ...servers.env, API_KEYS: 'short', PORT: `${await freePort()}` };
    expect(await runPaybelt(['up'], env)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('API_KEYS'),
    });
  });
});

it('stops on Ctrl-C in the middle of its first start', async () => {
  const cwd = join(folder, 'interrupted');
  mkdirSync(cwd);
  const starting = spawnPaybelt(['up'], { PORT: `${await freePort()}` }, { cwd });
  await starting.untilOrExit(() => existsSync(join(cwd, '.paybelt/mysql')), 'a folder for MySQL');
  const parts = childrenOf(starting.pid);
  starting.signal('SIGINT');
  expect(await starting.exited).toEqual({ code: 0, signal: null });
  await until(() => !parts.some(isAlive));
});

it('leaves a shared folder with other files as it is', async () => {
  const shared = join(folder, 'shared');
  mkdirSync(join(shared, 'other'), { recursive: true });
  chmodSync(shared, 0o755);
  expect(await runPaybelt(['up'], { DATA_DIR: shared })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('DATA_DIR'),
  });
  expect(statSync(shared).mode & 0o777).toBe(0o755);
});

it('takes ~ in DATA_DIR for the home folder', async () => {
  writeFileSync(join(folder, 'file'), '');
  const { stderr } = await runPaybelt(['up'], { HOME: folder, DATA_DIR: '~/file' });
  expect(stderr).toContain(`DATA_DIR ${folder}/file cannot be used`);
});

it('tries to install a missing server only when told to, and gives the exact command if that fails', async () => {
  const PATH = join(folder, 'bin');
  mkdirSync(PATH);
  symlinkSync(requireBinary('env'), join(PATH, 'env'));
  writeFileSync(join(PATH, 'sudo'), '#!/bin/sh\nexec "$@"', { mode: 0o755 });
  writeFileSync(join(PATH, 'apt-get'), '#!/bin/sh\necho "refused: $1" >&2; exit 100', { mode: 0o755 });
  const env = { PATH, SERVER_BINARIES: '' };

  const { code, stderr: message } = await runPaybelt(['up'], env);
  expect(code).toBe(1);
  expect(message).toMatch(
    /^paybelt: Found no redis-server.*\n\n {2}(sudo )?apt-get update && (sudo )?apt-get install -y --no-install-recommends redis-tools.*\n+$/,
  );
  const tried = await runPaybelt(['up', '--install'], env);
  expect(tried.code).toBe(1);
  expect(tried.stderr).toMatch(/^Installing the system packages redis-tools/);
  expect(tried.stderr).toContain(`refused: update\nrefused: install\n${message}`);
});

it('runs the servers that SERVER_BINARIES in .env names, and shows why one did not start', async () => {
  const cwd = join(folder, 'broken');
  mkdirSync(cwd);
  writeFileSync(join(cwd, 'redis-server'), '#!/bin/sh\necho No space left; exit 1', { mode: 0o755 });
  writeFileSync(join(cwd, '.env'), `SERVER_BINARIES=${cwd}:${process.env.SERVER_BINARIES ?? ''}`);
  const env = { SERVER_BINARIES: undefined, PORT: `${await freePort()}` };
  expect(await runPaybelt(['up'], env, { cwd })).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/Redis did not start.*server\.log:\nNo space left/s),
  });
});
