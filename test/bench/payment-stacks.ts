import { freePort } from '../../apps/cli/src/servers/free-port.js';
import { createDatabase, type TestDatabase } from '../support/database.js';
import { API_KEY } from '../support/keys.js';
import {
  type PaybeltProcess,
  runPaybelt,
  spawnNode,
  startGateway,
  startProcessor,
} from '../support/paybelt-process.js';
import { cpuSeconds } from '../support/processes.js';
import type { PrivateMysql, PrivateRedis } from '../support/servers.js';
import type { Bench } from './harness.js';
import { checkStoredOnce, type PaymentLoad, sendPayments, untilStored } from './payment-load.js';

export interface Servers {
  redis: PrivateRedis;
  mysql: PrivateMysql;
}

export interface Stack extends Servers {
  url: string;
  database: TestDatabase;
  gateway: PaybeltProcess;
  processor: PaybeltProcess;
}

/** Each stack has a database of its own on the same server, made by the same migrations. */
export async function migratedDatabase({ redis, mysql }: Servers) {
  const database = await createDatabase(mysql.url);
  const env = { REDIS_URL: redis.url, DATABASE_URL: database.url };
  const { code, stderr } = await runPaybelt(['migrate'], env);
  if (code !== 0) throw new Error(stderr);
  return { database, env };
}

export async function startPaybeltStack(bench: Bench, servers: Servers): Promise<Stack> {
  const { database, env } = await migratedDatabase(servers);
  const [gateway, processor] = await Promise.all([startGateway(env), startProcessor(env)]);
  bench.defer(() => Promise.all([gateway.kill(), processor.kill()]));
  return { ...servers, url: gateway.url, database, gateway, processor };
}

export async function startPeerStack(bench: Bench, servers: Servers): Promise<Stack> {
  const { database, env } = await migratedDatabase(servers);
  const PORT = String(await freePort());
  const [gateway, processor] = ['gateway', 'worker'].map((name) =>
    spawnNode(`dist/test/bench/peer/payments-${name}.js`, [], { ...env, PORT, API_KEYS: API_KEY }),
  );
  bench.defer(() => Promise.all([gateway.kill(), processor.kill()]));
  await Promise.all([gateway, processor].map((app) => app.untilOutput(/^ready$/m)));
  return { ...servers, url: `http://127.0.0.1:${PORT}`, database, gateway, processor };
}

/** One round on an empty table, from the first request to the last row. It fails if a row is lost or doubled. */
export async function runRound(stack: Stack, load: PaymentLoad) {
  const { database } = stack;
  await database.query('TRUNCATE payments');
  const parts = ['gateway', 'processor', 'redis', 'mysql'] as const;
  const cpuBefore = parts.map((part) => cpuSeconds(stack[part].pid));
  const { payments, startedAt, p50Ms, p99Ms } = await sendPayments(stack.url, load);
  const storedAt = await untilStored(database, payments);
  const cpu = parts.map((part, index) => [
    `${part} µs`,
    ((cpuSeconds(stack[part].pid) - cpuBefore[index]) * 1e6) / payments,
  ]);
  await checkStoredOnce(database, payments);
  return {
    storedPerSecond: payments / ((storedAt - startedAt) / 1000),
    p50Ms,
    p99Ms,
    ...Object.fromEntries(cpu),
  };
}
