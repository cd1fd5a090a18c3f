// Signed 2 kB webhooks, from HTTP to a stored row, beside the expert BullMQ stack.
import { createHmac, randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePort } from '../../apps/cli/src/servers/free-port.js';
import { spawnNode, startGateway, startProcessor } from '../support/paybelt-process.js';
import { peakMemoryMb } from '../support/processes.js';
import { makeTempFolder, removeFolder } from '../support/temp-folder.js';
import { until } from '../support/until.js';
import { watchCpu } from './cpu-watch.js';
import type { Bench } from './harness.js';
import { migratedDatabase, type Servers, type Stack } from './payment-stacks.js';
import { wrk } from './wrk.js';

const SECRET = `whsec_${randomBytes(24).toString('hex')}`;
const MOST_PER_SECOND = 25_000;
const ID_LENGTH = 28;

// As Stripe writes an event: indented, with the type last.
const [HEAD, TAIL] = JSON.stringify(
  {
    id: '@',
    object: 'event',
    data: {
      object: Object.fromEntries(
        Array.from({ length: 58 }, (_, n) => [
          `field_number_${n}`,
          [null, n * 997, randomBytes(9).toString('hex')][n % 3],
        ]),
      ),
    },
    type: 'invoice.paid',
  },
  null,
  2,
).split('@');

const script = (file: string) => `
local signed = io.lines('${file}')
local head, tail = [==[${HEAD}]==], [==[${TAIL}]==]
function request()
  local line = signed()
  return 'POST /webhooks/stripe HTTP/1.1\\r\\nHost: localhost\\r\\nUser-Agent: Stripe/1.0\\r\\nContent-Type: application/json\\r\\n' ..
    'Content-Length: ${HEAD.length + ID_LENGTH + TAIL.length}\\r\\nStripe-Signature: ' .. line:sub(${ID_LENGTH + 1}) .. '\\r\\n\\r\\n' ..
    head .. line:sub(1, ${ID_LENGTH}) .. tail
end`;

/** Ids and their signatures, made ahead so that the load takes little from the cores that it shares. */
function writeSignatures(file: string, count: number) {
  const time = Math.floor(Date.now() / 1000);
  const digits = randomBytes(12 * count).toString('hex');
  const lines = Array.from({ length: count }, (_, n) => {
    const id = `evt_${digits.slice(24 * n, 24 * n + 24)}`;
    return `${id}t=${time},v1=${createHmac('sha256', SECRET).update(`${time}.${HEAD}${id}${TAIL}`).digest('hex')}`;
  });
  writeFileSync(file, lines.join('\n'));
}

async function startPaybelt(bench: Bench, servers: Servers): Promise<Stack> {
  const { database, env } = await migratedDatabase(servers);
  const settings = { ...env, WEBHOOK_SOURCE_STRIPE: `stripe:${SECRET}` };
  const [gateway, processor] = await Promise.all([startGateway(settings), startProcessor(settings)]);
  bench.defer(() => Promise.all([gateway.kill(), processor.kill()]));
  return { ...servers, url: gateway.url, database, gateway, processor };
}

async function startPeer(bench: Bench, servers: Servers): Promise<Stack> {
  const { database, env } = await migratedDatabase(servers);
  const PORT = String(await freePort());
  const [gateway, processor] = ['gateway', 'worker'].map((name) =>
    spawnNode(`dist/test/bench/peer/webhooks-${name}.js`, [], { ...env, PORT, WEBHOOK_SECRET: SECRET }),
  );
  bench.defer(() => Promise.all([gateway.kill(), processor.kill()]));
  await Promise.all([gateway, processor].map((app) => app.untilOutput(/^ready$/m)));
  return { ...servers, url: `http://127.0.0.1:${PORT}`, database, gateway, processor };
}

async function runRound({ url, database, ...processes }: Stack, file: string, seconds: number) {
  const limit = MOST_PER_SECOND * seconds;
  writeSignatures(file, limit);
  await database.query('TRUNCATE webhook_events');
  const cpu = watchCpu(processes);
  const load = await wrk({ url, connections: 64, seconds, limit, script: script(file) });
  if (load.non2xx || load.socketErrors) throw new Error(`Not all were accepted: ${JSON.stringify(load)}`);
  const storedAt = await until(
    async () => {
      const askedAt = Date.now();
      const [{ highest }] = await database.query('SELECT MAX(seq) AS highest FROM webhook_events');
      return (
        Number(highest) >= load.requests &&
        (await database.count('webhook_events')) >= load.requests &&
        askedAt
      );
    },
    { timeout: 300_000 },
  );
  const spent = cpu(load.requests);
  const [{ total, intact }] = await database.query(
    'SELECT COUNT(*) AS total, SUM(body = CAST(CONCAT(?, delivery_id, ?) AS BINARY)) AS intact FROM webhook_events',
    [HEAD, TAIL],
  );
  if (Number(total) !== load.requests || intact !== total) {
    throw new Error(`${load.requests} webhooks became ${total} rows, of which ${intact} are intact`);
  }
  return { storedPerSecond: load.requests / ((storedAt - load.startedAt) / 1000), ...spent };
}

export default async function (bench: Bench) {
  const servers = { redis: await bench.redis(), mysql: await bench.mysql() };
  const [ours, peer] = await Promise.all([startPaybelt(bench, servers), startPeer(bench, servers)]);
  const folder = makeTempFolder('signatures');
  bench.defer(() => removeFolder(folder));
  const round = (stack: Stack, seconds = bench.duration) =>
    runRound(stack, join(folder, 'signatures'), seconds);

  for (const stack of [ours, peer]) await round(stack, Math.min(3, bench.duration));
  const { paybelt, bullmq } = await bench.compare({ paybelt: () => round(ours), bullmq: () => round(peer) });
  bench.report({
    name: `Signed webhooks of ${HEAD.length + ID_LENGTH + TAIL.length} bytes, 64 connections`,
    unit: 'stored/s',
    value: paybelt.storedPerSecond,
    peer: { name: 'BullMQ', value: bullmq.storedPerSecond },
    target: '2x',
    met: paybelt.storedPerSecond >= 2 * bullmq.storedPerSecond,
  });
  for (const app of ['gateway', 'processor'] as const) {
    const [value, peerValue] = [ours, peer].map((stack) => peakMemoryMb(stack[app].pid));
    bench.report({
      name: `Peak memory of the ${app}`,
      unit: 'MB',
      value,
      peer: { name: 'BullMQ', value: peerValue },
    });
  }
}
