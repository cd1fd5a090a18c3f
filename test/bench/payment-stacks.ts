import { freePort } from '../../apps/cli/src/servers/free-port.js';
import { createDatabase, openDatabase, type TestDatabase } from '../support/database.js';
import { ADMIN_KEY, API_KEY } from '../support/keys.js';
import {
  type Env,
  type PaybeltProcess,
  runPaybelt,
  spawnNode,
  startGateway,
  startProcessor,
} from '../support/paybelt-process.js';
import type { PrivateMysql, PrivateRedis } from '../support/servers.js';
import { watchCpu } from './cpu-watch.js';
import type { Bench } from './harness.js';
import { checkStoredOnce, type PaymentLoad, sendPayments, untilStored } from './payment-load.js';
import { untilIndexed } from './until-indexed.js';

const WARM_UP_SECONDS = 12;

export interface Servers {
  redis: PrivateRedis;
  mysql: PrivateMysql;
}

export interface Stack extends Servers {
  url: string;
  env?: Env;
  /** Whether its processor builds a search index. */
  indexes?: boolean;
  database: TestDatabase;
  gateway: PaybeltProcess;
  processor: PaybeltProcess;
}

/** Each stack has a database of its own on the same server, made by the same migrations. */
export async function migratedDatabase({ redis, mysql }: Servers) {
  const database = await createDatabase(mysql.url);
  return { database, env: await migrate({ REDIS_URL: redis.url, DATABASE_URL: database.url }) };
}

export async function migrate(env: { REDIS_URL: string; DATABASE_URL: string }) {
  const { code, stderr } = await runPaybelt(['migrate'], env);
  if (code !== 0) throw new Error(stderr);
  return env;
}

export async function startPaybeltStack(bench: Bench, servers: Servers, settings: Env = {}): Promise<Stack> {
  const { database, env } = await prepare(servers, settings);
  const [gateway, processor] = await Promise.all([startGateway(env), startProcessor(env)]);
  bench.defer(() => Promise.all([gateway.kill(), processor.kill()]));
  return { ...servers, url: gateway.url, env, database, gateway, processor, indexes: true };
}

export async function addEndpoint({ url }: Stack, endpoint: object) {
  const { status } = await fetch(`${url}/admin/endpoints`, {
    method: 'POST',
    headers: { authorization: `Bearer ${ADMIN_KEY}`, 'content-type': 'application/json' },
    body: JSON.stringify(endpoint),
  });
  if (status !== 201) throw new Error(`Registering the endpoint gave ${status}`);
}

export async function startPeerStack(
  bench: Bench,
  servers: Servers,
  settings: Env = {},
  flow = 'payments',
): Promise<Stack> {
  const PORT = String(await freePort());
  const { database, env } = await prepare(servers, { ...settings, PORT, API_KEYS: API_KEY });
  const [gateway, processor] = await Promise.all(
    ['gateway', 'worker'].map((app) => startPeerApp(bench, `${flow}-${app}`, env)),
  );
  return { ...servers, url: `http://127.0.0.1:${PORT}`, env, database, gateway, processor };
}

/** Runs the peer's worker with each setting in turn, and leaves it running with the best. */
export async function tunePeer(bench: Bench, peer: Stack, rate: () => Promise<number>, flow = 'payments') {
  if (!bench.tunesPeers) return;
  const restartWith = async (setting: Env) => {
    await peer.processor.stop();
    peer.env = { ...peer.env, ...setting };
    peer.processor = await startPeerApp(bench, `${flow}-worker`, peer.env);
    // The first round of a new process only warms it up.
    await rate();
  };
  const rateWith = (setting: Env) => restartWith(setting).then(rate);
  console.log("Finding the peer's best settings");
  const concurrencies = ['30', '100', '300', '1000'].map((PEER_CONCURRENCY) => ({ PEER_CONCURRENCY }));
  const concurrency = await bench.sweep(concurrencies, rateWith);
  const pipelinings = ['off', 'on'].map((PEER_PIPELINING) => ({ ...concurrency, PEER_PIPELINING }));
  await restartWith(await bench.sweep(pipelinings, rateWith));
}

/** tunePeer() for a load of payments, in short rounds. */
export function tunePaymentsPeer(bench: Bench, peer: Stack, load: Partial<PaymentLoad> = {}) {
  const round = { connections: 64, ...load, seconds: Math.min(2, bench.duration) };
  return tunePeer(bench, peer, async () => (await runRound(peer, round)).storedPerSecond);
}

/** V8 goes on compiling a gateway for seconds, and a sweep gives those only to the peer. */
export async function warmUp(bench: Bench, stacks: Stack[], load: PaymentLoad) {
  const seconds = Math.min(WARM_UP_SECONDS, 3 * bench.duration);
  for (const stack of stacks) await runRound(stack, { ...load, seconds });
}

/** Starts a file of `peer/`. */
export async function startPeerApp(bench: Bench, name: string, env: Env) {
  const app = spawnNode(`dist/test/bench/peer/${name}.js`, [], env);
  bench.defer(() => app.kill());
  await app.untilOutput(/^ready$/m);
  return app;
}

async function prepare(servers: Servers, settings: Env) {
  const { database, env } = settings.DATABASE_URL
    ? { database: openDatabase(settings.DATABASE_URL), env: { REDIS_URL: servers.redis.url } }
    : await migratedDatabase(servers);
  return { database, env: { ...env, ...settings } };
}

/**
 * One round, from the first request to the last row. It fails if a row is lost or doubled. The table is emptied
 * first, unless its rows are to be kept.
 */
export async function runRound(stack: Stack, load: PaymentLoad, keepRows = false) {
  const { database, gateway, processor, redis, mysql } = stack;
  for (const table of keepRows ? [] : ['payments', 'payment_search_segments', 'payment_search_buckets'])
    await database.query(`TRUNCATE ${table}`);
  const [{ highest }] = await database.query('SELECT MAX(payment_id) AS highest FROM payments');
  const cpu = watchCpu({ gateway, processor, redis, mysql });
  const { payments, startedAt, p50Ms, p99Ms } = await sendPayments(stack.url, load);
  const storedAt = await untilStored(database, payments, Number(highest));
  const spent = cpu(payments);
  await checkStoredOnce(database, payments, Number(highest));
  // Indexing that a backlog has put off must not run into the next round, which may be the peer's.
  if (stack.indexes && !keepRows) await untilIndexed(database);
  return { storedPerSecond: payments / ((storedAt - startedAt) / 1000), p50Ms, p99Ms, ...spent };
}
