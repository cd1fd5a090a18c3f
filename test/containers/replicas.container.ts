// The image and the Compose file's app services, in a real engine. Redis and MySQL are private servers on this machine.
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { parse as parseYaml } from 'yaml';
import { freePort } from '../../apps/cli/src/servers/free-port.js';
import { request } from '../support/apps.js';
import { ADMIN_KEY, NAMED_CLIENTS, SHOP_KEY } from '../support/keys.js';
import { aPayment } from '../support/payments.js';
import { until } from '../support/until.js';
import { useServers } from '../support/use-servers.js';
import { type Engine, findEngine, lockDownOptions } from './engine.js';

/** An engine that runs inside a sandbox may have no network of its own, and may not raise these limits. */
const ON_THIS_MACHINE = ['--network', 'host', '--ulimit', 'nofile=4096:4096', '--ulimit', 'nproc=4096:4096'];
const BATCH = 50;
const LONGEST_LOAD_MS = 180_000;
const SLOWLY = { timeout: 90_000, interval: 250 };

const { services } = parseYaml(readFileSync('docker-compose.yml', 'utf8'), { merge: true });
const image = `paybelt-test-${randomUUID()}`;
const servers = useServers();
const containers: string[] = [];
let engine: Engine;

beforeAll(async () => {
  engine = await findEngine();
  const base = process.env.NODE_IMAGE ? ['--build-arg', `NODE_IMAGE=${process.env.NODE_IMAGE}`] : [];
  await engine('build', ...ON_THIS_MACHINE, ...base, '--tag', image, '.');
}, 900_000);

afterAll(async () => {
  if (containers.length > 0) await engine('rm', '--force', '--volumes', ...containers);
  await engine('rmi', image);
}, 180_000);

/** All share this machine's network, so each gets ports of its own, on loopback. */
async function start(name: string) {
  const service = services[name];
  const [PORT, METRICS_PORT] = [await freePort(), await freePort()];
  const env = {
    ...servers.env,
    ...NAMED_CLIENTS,
    ADMIN_KEYS: ADMIN_KEY,
    HOST: '127.0.0.1',
    PORT,
    METRICS_PORT,
  };
  const id = await engine(
    ...['run', '--detach', ...ON_THIS_MACHINE],
    ...lockDownOptions(service),
    ...Object.entries(env).flatMap(([variable, value]) => ['--env', `${variable}=${value}`]),
    image,
    ...service.command,
  );
  containers.push(id);
  const untilHealthy = () =>
    until(() => engine('exec', id, ...service.healthcheck.test.slice(1)).then(() => true), SLOWLY);
  return {
    id,
    url: `http://127.0.0.1:${PORT}`,
    untilHealthy,
    exitCode: async () => Number(await engine('wait', id)),
  };
}

it('stores each payment once while processors are killed and stopped under load', async () => {
  expect(await (await start('migrate')).exitCode()).toBe(0);
  const gateway = await start('gateway');
  const processors = [];
  while (processors.length < services.processor.deploy.replicas) processors.push(await start('processor'));
  for (const app of [gateway, ...processors]) await app.untilHealthy();
  expect(await engine('exec', gateway.id, 'id', '-un')).toBe('node');
  await expect(engine('exec', processors[0].id, 'touch', '/app/written')).rejects.toThrow();

  let accepted = 0;
  let isSending = true;
  const deadline = Date.now() + LONGEST_LOAD_MS;
  const load = Promise.all(
    Array.from({ length: 4 }, async () => {
      while (isSending && Date.now() < deadline) {
        const body = { payments: Array.from({ length: BATCH }, () => aPayment()) };
        expect((await request(gateway.url, 'POST', '/payments/batch', { body, key: SHOP_KEY })).status).toBe(
          202,
        );
        accepted += BATCH;
      }
    }),
  );
  const untilMoreAreStored = async () => {
    const wanted = accepted + 10 * BATCH;
    await until(async () => (await servers.database.count('payments')) > wanted, SLOWLY);
  };
  try {
    for (const [index, how] of ['kill', 'stop', 'kill'].entries()) {
      await untilMoreAreStored();
      const { id, exitCode, untilHealthy } = processors[index];
      await engine(how, id);
      expect(await exitCode()).toBe(how === 'stop' ? 0 : 137);
      await untilMoreAreStored();
      await engine('start', id);
      await untilHealthy();
    }
  } finally {
    isSending = false;
    await load;
  }

  await until(async () => (await servers.database.count('payments')) >= accepted, SLOWLY);
  const status = () => engine('exec', gateway.id, 'node', 'dist/apps/cli/src/main.js', 'status');
  await until(async () => (await status()).includes('All is well'), SLOWLY);
  const [counts] = await servers.database.query(
    'SELECT COUNT(*) AS stored, COUNT(DISTINCT payment_ref_no) AS different FROM payments',
  );
  expect(counts).toEqual({ stored: String(accepted), different: String(accepted) });
  for (const { id, exitCode } of [gateway, ...processors]) {
    await engine('stop', id);
    expect(await exitCode()).toBe(0);
  }
}, 600_000);
