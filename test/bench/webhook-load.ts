import { createHmac, randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { makeTempFolder, removeFolder } from '../support/temp-folder.js';
import { until } from '../support/until.js';
import { watchCpu } from './cpu-watch.js';
import { type Bench, formatNumber } from './harness.js';
import { type Stack, startPaybeltStack, startPeerStack, tunePeer } from './payment-stacks.js';
import { wrk } from './wrk.js';

export const SECRET = `whsec_${randomBytes(24).toString('hex')}`;
export const ID_LENGTH = 28;
export const CONNECTIONS = 64;
// Signatures are made ahead, so a round ends early if it outruns these.
const MOST_PER_SECOND = { requests: 30_000, bytes: 200e6 };
// The peer stores large bodies far slower than it takes them, so a short round is bounded in bytes too.
const SHORT_ROUND_BYTES = 50e6;

/** A body's text before and after its id. */
export type Template = [head: string, tail: string];

/** As Stripe writes an event: indented, with the type last. */
export function eventOf(bytes: number): Template {
  const fields: string[] = [];
  const [head, middle, tail] = ['{\n  "id": "', '",\n  "data": {', '\n  },\n  "type": "invoice.paid"\n}'];
  for (
    let size = (head + middle + tail).length + ID_LENGTH;
    size < bytes;
    size += fields.at(-1)!.length + 1
  ) {
    const n = fields.length;
    fields.push(
      `\n    "field_number_${n}": ${[null, n * 997, `"${randomBytes(9).toString('hex')}"`][n % 3]}`,
    );
  }
  return [head, middle + fields.join() + tail];
}

export const script = (file: string, [head, tail]: Template) => `
local signed = io.lines('${file}')
local head, tail = [==[${head}]==], [==[${tail}]==]
function request()
  local line = signed()
  return 'POST /webhooks/stripe HTTP/1.1\\r\\nHost: localhost\\r\\nUser-Agent: Stripe/1.0\\r\\nContent-Type: application/json\\r\\n' ..
    'Content-Length: ${head.length + ID_LENGTH + tail.length}\\r\\nStripe-Signature: ' .. line:sub(${ID_LENGTH + 1}) .. '\\r\\n\\r\\n' ..
    head .. line:sub(1, ${ID_LENGTH}) .. tail
end`;

/** Ids and their signatures, made ahead so that the load takes little from the cores that it shares. */
export function signatures(count: number, [head, tail]: Template): string {
  const [time, tailBytes] = [Math.floor(Date.now() / 1000), Buffer.from(tail)];
  const digits = randomBytes(12 * count).toString('hex');
  return Array.from({ length: count }, (_, n) => {
    const id = `evt_${digits.slice(24 * n, 24 * n + 24)}`;
    const hmac = createHmac('sha256', SECRET).update(`${time}.${head}${id}`).update(tailBytes);
    return `${id}t=${time},v1=${hmac.digest('hex')}`;
  }).join('\n');
}

/** One round on an empty table. It fails unless each webhook became one row with its exact bytes. */
async function runRound(stack: Stack, file: string, event: Template, seconds: number, limit: number) {
  const { url, database, gateway, processor, redis, mysql } = stack;
  await database.query('TRUNCATE webhook_events');
  const cpu = watchCpu({ gateway, processor, redis, mysql });
  const load = await wrk({ url, connections: CONNECTIONS, seconds, limit, script: script(file, event) });
  if (load.non2xx || load.socketErrors) {
    throw new Error(`Not all were accepted: ${JSON.stringify(load)}\n${gateway.output}`);
  }
  const storedAt = await until(
    async () => {
      const askedAt = Date.now();
      // Counting a long backlog again and again would slow its worker. Paybelt's row numbers are times, and pass at once.
      const [{ highest }] = await database.query('SELECT MAX(seq) AS highest FROM webhook_events');
      if (Number(highest) < load.requests) return false;
      return (await database.count('webhook_events')) >= load.requests && askedAt;
    },
    { timeout: 300_000 },
  );
  const spent = cpu(load.requests);
  const [{ total, intact }] = await database.query(
    'SELECT COUNT(*) AS total, SUM(body = CAST(CONCAT(?, delivery_id, ?) AS BINARY)) AS intact FROM webhook_events',
    event,
  );
  if (Number(total) !== load.requests || intact !== total) {
    throw new Error(`${load.requests} webhooks became ${total} rows, of which ${intact} are intact`);
  }
  return { storedPerSecond: load.requests / ((storedAt - load.startedAt) / 1000), ...spent };
}

/** Sends both stacks signed webhooks of about this size. */
export async function compareIntake(bench: Bench, bytes: number) {
  const servers = { redis: await bench.redis(), mysql: await bench.mysql() };
  // The peer's jobs share one INSERT, which has to fit in a packet, so for large bodies the sweep tries fewer.
  const peerSettings = {
    WEBHOOK_SECRET: SECRET,
    CONCURRENCY_SCALE: String(Math.min(1, 50_000 / bytes)),
  };
  const [ours, peer] = await Promise.all([
    startPaybeltStack(bench, servers, { WEBHOOK_SOURCE_STRIPE: `stripe:${SECRET}` }),
    startPeerStack(bench, servers, peerSettings, 'webhooks'),
  ]);
  const folder = makeTempFolder('signatures');
  bench.defer(() => removeFolder(folder));
  const [file, event] = [join(folder, 'signatures'), eventOf(bytes)];
  const limit = Math.ceil(Math.min(MOST_PER_SECOND.requests, MOST_PER_SECOND.bytes / bytes) * bench.duration);
  let signedAt = 0;
  const round = (stack: Stack, seconds = bench.duration, most = limit) => {
    // A signature is good for five minutes.
    if (Date.now() - signedAt > 120_000) {
      signedAt = Date.now();
      writeFileSync(file, signatures(limit, event));
    }
    return runRound(stack, file, event, seconds, Math.min(most, limit));
  };

  const shortRound = Math.ceil(SHORT_ROUND_BYTES / bytes);
  let warmWorker = peer.processor;
  const peerRate = async () => {
    // A new worker's first round only warms it up, and a few large bodies do that.
    const most = peer.processor === warmWorker ? shortRound : Math.ceil(shortRound / 10);
    warmWorker = peer.processor;
    return (await round(peer, 1, most)).storedPerSecond;
  };
  await tunePeer(bench, peer, peerRate, 'webhooks');
  for (const stack of [ours, peer]) await round(stack, Math.min(3, bench.duration), 2 * shortRound);
  const { paybelt, bullmq } = await bench.compare({ paybelt: () => round(ours), bullmq: () => round(peer) });
  const rate = {
    name: `Signed webhooks of ${formatNumber(bytes)} bytes, ${CONNECTIONS} connections`,
    unit: 'stored/s',
    value: paybelt.storedPerSecond,
    peer: { name: 'BullMQ', value: bullmq.storedPerSecond },
  };
  return { rate, ours, peer };
}
