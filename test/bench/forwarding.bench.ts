// Signed webhooks from the sender's request to a receiver, beside a BullMQ stack that stores and forwards them too.
import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Pool } from 'undici';
import { makeTempFolder, removeFolder } from '../support/temp-folder.js';
import { until } from '../support/until.js';
import { watchCpu } from './cpu-watch.js';
import { type Bench, formatNumber } from './harness.js';
import { reportMemory } from './memory.js';
import { addEndpoint, type Stack, startPaybeltStack, startPeerStack, tunePeer } from './payment-stacks.js';
import {
  CONNECTIONS,
  eventOf,
  ID_LENGTH,
  script,
  SECRET,
  signatures,
  type Template,
} from './webhook-load.js';
import { type Sink, startSink } from './webhook-sink.js';
import { wrk } from './wrk.js';

// A round is a burst that takes the peer about `duration` seconds, since a gateway accepts far faster than that.
const BURST_PER_SECOND = { requests: 4000, bytes: 30e6 };
const IDLE_GAP_MS = 50;

async function startStacks(bench: Bench, url: string, bytes: number): Promise<[ours: Stack, peer: Stack]> {
  const servers = { redis: await bench.redis(), mysql: await bench.mysql() };
  const [ours, peer] = await Promise.all([
    startPaybeltStack(bench, servers, {
      WEBHOOK_SOURCE_STRIPE: `stripe:${SECRET}`,
      SECRETS_KEY: randomBytes(32).toString('hex'),
      OUTBOUND_ALLOW_CIDRS: '127.0.0.1/32',
    }),
    // The peer's jobs share one INSERT, which has to fit in a packet, so for large bodies the sweep tries fewer.
    startPeerStack(
      bench,
      servers,
      { WEBHOOK_SECRET: SECRET, FORWARD_URL: url, CONCURRENCY_SCALE: String(Math.min(1, 50_000 / bytes)) },
      'webhooks',
    ),
  ]);
  await addEndpoint(ours, { url, webhook_topics: ['stripe.#'] });
  return [ours, peer];
}

/** It fails unless each webhook reached the receiver once and whole, and that call was logged. */
async function burst(stack: Stack, sink: Sink, event: Template, limit: number, whileHanging = false) {
  const { url, database, gateway, processor, redis, mysql } = stack;
  for (const table of ['webhook_events', 'outbound_deliveries', 'outbound_attempts'])
    await database.query(`TRUNCATE ${table}`);
  const folder = makeTempFolder('signatures');
  const file = join(folder, 'signatures');
  writeFileSync(file, signatures(limit, event));
  const [arrived, length] = [new Set<string>(), event.join('').length + ID_LENGTH];
  let calls = 0;
  sink.onDelivery = (_, id, bytes) => {
    calls++;
    if (bytes === length) arrived.add(id);
  };
  if (whileHanging) sink.hanging = 0;

  const cpu = watchCpu({ gateway, processor, redis, mysql, receiver: process });
  const load = await wrk({
    url,
    connections: CONNECTIONS,
    seconds: 60,
    limit,
    script: script(file, event),
  }).finally(() => removeFolder(folder));
  if (load.non2xx || load.socketErrors) throw new Error(`Not all were accepted: ${JSON.stringify(load)}`);
  if (whileHanging) {
    // The round ends within the timeout of a call, so that every delivery takes one attempt.
    await sleep(3000);
    sink.recover();
  }
  await until(() => calls >= limit, { timeout: 300_000, interval: 5 });
  const loggedAt = await until(async () => {
    const askedAt = Date.now();
    return (await database.count('outbound_attempts')) >= limit && askedAt;
  });
  if (calls !== limit || arrived.size !== limit)
    throw new Error(`${limit} webhooks made ${calls} calls, and ${arrived.size} arrived whole`);
  return { perSecond: limit / ((loggedAt - load.startedAt) / 1000), ...cpu(limit) };
}

/** Sends one webhook at a time, with a pause after each, and gives the median time to the receiver. */
async function idleLatency(stack: Stack, sink: Sink, event: Template, count: number): Promise<number> {
  const [pool, delays] = [new Pool(stack.url), [] as number[]];
  for (const line of signatures(count, event).split('\n')) {
    await sleep(IDLE_GAP_MS);
    const arrival = new Promise<number>((resolve) => (sink.onDelivery = () => resolve(performance.now())));
    const headers = { 'content-type': 'application/json', 'stripe-signature': line.slice(ID_LENGTH) };
    const [body, sentAt] = [event.join(line.slice(0, ID_LENGTH)), performance.now()];
    const response = await pool.request({ method: 'POST', path: '/webhooks/stripe', headers, body });
    if (response.statusCode !== 200) throw new Error(await response.body.text());
    await response.body.dump();
    delays.push((await arrival) - sentAt);
  }
  await pool.close();
  return delays.sort((a, b) => a - b)[count >> 1];
}

export default async function (bench: Bench) {
  for (const bytes of [1000, 1_000_000]) {
    const sink = await startSink();
    bench.defer(() => sink.close());
    const [ours, peer] = await startStacks(bench, `${sink.url}/0`, bytes);
    const [event, size] = [eventOf(bytes), `${formatNumber(bytes)} bytes`];
    const perSecond = Math.min(BURST_PER_SECOND.requests, BURST_PER_SECOND.bytes / bytes);
    const round = (stack: Stack, seconds = bench.duration) =>
      burst(stack, sink, event, Math.ceil(perSecond * seconds));

    await tunePeer(bench, peer, async () => (await round(peer, 0.5)).perSecond, 'webhooks');
    for (const stack of [ours, peer]) await round(stack, Math.min(3, bench.duration));
    const { paybelt, bullmq } = await bench.compare({
      paybelt: () => round(ours),
      bullmq: () => round(peer),
    });
    bench.report({
      name: `Webhooks of ${size}, from the sender to the receiver`,
      unit: 'forwarded/s',
      value: paybelt.perSecond,
      peer: { name: 'BullMQ', value: bullmq.perSecond },
      target: '2x',
      met: paybelt.perSecond >= 2 * bullmq.perSecond,
    });

    if (bytes === 1000) {
      const count = Math.ceil((bench.duration * 500) / IDLE_GAP_MS);
      const p50 = await bench.compare({
        paybelt: () => idleLatency(ours, sink, event, count),
        bullmq: () => idleLatency(peer, sink, event, count),
      });
      bench.report({
        name: 'p50 from the sender to the receiver, when idle',
        unit: 'ms',
        value: p50.paybelt,
        peer: { name: 'BullMQ', value: p50.bullmq },
        target: 'no slower',
        met: p50.paybelt <= p50.bullmq,
      });
    }
    for (const stack of [ours, peer])
      await burst(stack, sink, event, Math.ceil(perSecond * Math.min(3, bench.duration)), true);
    reportMemory(bench, `forwarding ${size}, also to a receiver that hangs`, ours, peer);
    await bench.close();
  }
}
