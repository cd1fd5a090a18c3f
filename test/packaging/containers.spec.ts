// No container engine is used: the image is a folder, and each service a process with the file's settings.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse as parseEnv } from 'dotenv';
import { parse as parseYaml } from 'yaml';
import { freePort } from '../../apps/cli/src/servers/free-port.js';
import { DEFAULT_DRAIN_TIMEOUT_MS } from '../../libs/queue/src/options.js';
import { openDatabase } from '../support/database.js';
import { example } from '../support/examples.js';
import { PaybeltProcess } from '../support/paybelt-process.js';
import { type PrivateMysql, type PrivateRedis, startTestMysql, startTestRedis } from '../support/servers.js';
import { makeTempFolder, removeFolder } from '../support/temp-folder.js';
import { until } from '../support/until.js';
import { FIRST_PAYMENTS, postJson } from '../support/up.js';
import { type Image, replayDockerfile } from './dockerfile.js';
import { INSTALL_TIMEOUT_MS, shell } from './shell.js';

const folder = makeTempFolder('containers');
const composeText = readFileSync('docker-compose.yml', 'utf8');
const started: PaybeltProcess[] = [];
let dotEnv: Record<string, string>;
let services: Record<string, any>;
let image: Image;
let redis: PrivateRedis;
let mysql: PrivateMysql;

function interpolate(values: Record<string, string>) {
  return composeText.replace(/\$\{(\w+):([?-])([^}]*)\}/g, (_, name, kind, text) => {
    if (!values[name] && kind === '?') throw new Error(`${name} is required`);
    return values[name] || text;
  });
}

/** Only the addresses change: services share this machine, so their names and ports are stood in for. */
async function run(name: string, args: string[] = services[name].command) {
  const env = { ...image.env, ...dotEnv, ...services[name].environment };
  env.REDIS_URL = env.REDIS_URL.replace('@redis:6379', `@127.0.0.1:${redis.port}`);
  env.DATABASE_URL = env.DATABASE_URL.replace('@mysql:3306', `@127.0.0.1:${mysql.port}`);
  for (const port of ['PORT', 'METRICS_PORT']) env[port] &&= String(await freePort());
  const spawn = ([command, ...rest]: string[]) => new PaybeltProcess(command, rest, env, image.workdir);
  const app = spawn([...image.entrypoint, ...args]);
  started.push(app);
  const healthy = async () => (await spawn(services[name].healthcheck.test.slice(1)).exited).code === 0;
  return Object.assign(app, { env, healthy, exec: spawn });
}

beforeAll(async () => {
  await shell(example('docs/deployment.md', 'openssl'), folder);
  writeFileSync(join(folder, '.env'), 'WEBHOOK_SOURCE_SHOP=github:a-secret-of-the-shop\n', { flag: 'a' });
  dotEnv = parseEnv(readFileSync(join(folder, '.env')));
  services = parseYaml(interpolate(dotEnv), { merge: true }).services;

  // The servers' own defaults come first, so that only the file's arguments can make them durable.
  const stockRedis = ['--appendonly', 'no', '--appendfsync', 'everysec', '--maxmemory', '0'];
  [image, redis, mysql] = await Promise.all([
    replayDockerfile(folder),
    startTestRedis({
      password: services.redis.environment.REDISCLI_AUTH,
      args: [...stockRedis, ...services.redis.command.slice(1)],
    }),
    startTestMysql({
      password: services.mysql.environment.MYSQL_PASSWORD,
      args: ['--max-allowed-packet=16M', ...services.mysql.command],
    }),
  ]);
  // MYSQL_USER gets the rights that the image gives it, in place of the private server's full ones.
  const { MYSQL_DATABASE, MYSQL_USER, MYSQL_PASSWORD } = services.mysql.environment;
  const [server, account] = [openDatabase(mysql.url), `'${MYSQL_USER}'@'127.0.0.1'`];
  await server.query(`CREATE USER limited IDENTIFIED BY '${MYSQL_PASSWORD}'`);
  await server.query(`GRANT ALL ON ${MYSQL_DATABASE}.* TO limited`);
  await server.query(`RENAME USER ${account} TO unlimited, limited TO ${account}`);
}, INSTALL_TIMEOUT_MS);

afterAll(async () => {
  await Promise.all([...started.map((app) => app.kill()), redis?.stop(), mysql?.stop()]);
  removeFolder(folder);
});

it('builds an image with no build tool in it, for a user other than root', () => {
  expect(image.user).toBe('node');
  for (const tool of ['typescript', 'jest', 'bullmq'])
    expect(existsSync(join(image.workdir, 'node_modules', tool))).toBe(false);
});

it('has no secret with a default, and publishes only the gateway, on loopback', () => {
  for (const name of ['REDIS_PASSWORD', 'MYSQL_PASSWORD', 'MYSQL_ROOT_PASSWORD']) {
    expect(() => interpolate({ ...dotEnv, [name]: '' })).toThrow(name);
  }
  // Named clients need no API_KEYS, and the gateway itself refuses to start with neither.
  expect(interpolate({ ...dotEnv, API_KEYS: '' })).not.toContain('API_KEYS:');
  expect(Object.values(services).flatMap(({ ports = [] }) => ports)).toEqual([
    `127.0.0.1:8080:${services.gateway.environment.PORT}`,
  ]);
  expect(services.processor.environment.MYSQL_ROOT_PASSWORD).toBe('');
});

it('has health checks that stay whole where an engine splits arguments at spaces', () => {
  const commands = Object.values(services).map(({ healthcheck }) => healthcheck?.test ?? []);
  const args = commands.filter(([kind]) => kind === 'CMD').flat();
  expect(args).toContain('node');
  expect(args.filter((arg) => /\s/.test(arg))).toEqual([]);
});

it('gives the apps time to drain', () => {
  for (const name of ['gateway', 'processor'])
    expect(parseInt(services[name].stop_grace_period)).toBeGreaterThan(DEFAULT_DRAIN_TIMEOUT_MS / 1000 + 5);
});

it('migrates, turns healthy, stores payments and stops cleanly', async () => {
  const migrate = await run('migrate');
  await migrate.exited;
  expect(migrate.stdout).toMatch(/The schema is up to date.\n$/);
  expect((await migrate.exited).code).toBe(0);
  const doctor = await run('migrate', ['doctor']);
  await doctor.exited;
  expect(doctor.output).toMatch(/^(ok .*\n)+$/);

  const gateway = await run('gateway');
  const processors = await Promise.all(
    Array.from({ length: services.processor.deploy.replicas }, () => run('processor')),
  );
  const apps = [gateway, ...processors];
  for (const app of apps) await app.untilOrExit(app.healthy, 'its health check');

  // Like a published port, this address reaches only a gateway that listens beyond 127.0.0.1.
  const url = `http://127.0.0.2:${gateway.env.PORT}/payments`;
  for (const payment of FIRST_PAYMENTS) {
    expect((await postJson(url, payment, { authorization: `Bearer ${dotEnv.API_KEYS}` })).status).toBe(202);
  }
  await until(async () => (await openDatabase(mysql.url).count('payments')) === 3);
  const [, inGateway] = example('docs/deployment.md', 'compose exec').match(/exec gateway (.*)/)!;
  await until(async () => {
    const status = gateway.exec(inGateway.split(' '));
    await status.exited;
    expect(status.output).toMatch(/^payments .* 3\n[^]*All is well/m);
    return true;
  });
  expect(await Promise.all(apps.map((app) => app.stop()))).toEqual(Array(4).fill({ code: 0, signal: null }));
  expect(await gateway.healthy()).toBe(false);
}, 200_000);
