// Payment events on their way to a local receiver and into the log of attempts, beside the expert BullMQ stack.
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Queue } from 'bullmq';
import { Pool } from 'undici';
import { RedisQueueClient } from '#queue';
import { freePort } from '../../apps/cli/src/servers/free-port.js';
import { announce } from '../../libs/webhooks/src/outbound/outbound-channel.js';
import { ADMIN_KEY, API_KEY } from '../support/keys.js';
import { until } from '../support/until.js';
import { watchCpu } from './cpu-watch.js';
import type { Bench } from './harness.js';
import {
  migratedDatabase,
  type Servers,
  type Stack,
  startPaybeltStack,
  startPeerApp,
  tunePeer,
} from './payment-stacks.js';
import { queueOptions } from './peer/tuning.js';
import { endpointQueueName, eventJob, samplePayment } from './peer/webhook-events.js';
import { type Sink, startSink } from './webhook-sink.js';

const BACKLOG_PER_SECOND = 8000;
const BATCH = 500;
const FEWEST_SAMPLES = 9;

interface Sender {
  stack: Stack;
  endpoints: number;
  post(path: string, body?: object): Promise<void>;
  /** Makes events wait for every endpoint, and resolves to the function that lets them go. */
  holdBacklog(numbers: number[]): Promise<() => Promise<unknown>>;
}

let events = 0;
const nextEvents = (length: number) => Array.from({ length }, () => events++);

function poster(bench: Bench, url: string): Sender['post'] {
  const pool = new Pool(url);
  bench.defer(() => pool.destroy());
  return async (path, body = {}) => {
    const headers = {
      authorization: `Bearer ${path.startsWith('/admin') ? ADMIN_KEY : API_KEY}`,
      'content-type': 'application/json',
      'idempotency-key': randomBytes(12).toString('hex'),
    };
    const response = await pool.request({ method: 'POST', path, headers, body: JSON.stringify(body) });
    const text = await response.body.text();
    if (response.statusCode >= 300) throw new Error(text);
  };
}

async function startPaybelt(bench: Bench, servers: Servers, urls: string[]): Promise<Sender> {
  const settings = { SECRETS_KEY: randomBytes(32).toString('hex'), OUTBOUND_ALLOW_CIDRS: '127.0.0.1/32' };
  const stack = await startPaybeltStack(bench, servers, settings);
  const post = poster(bench, stack.url);
  for (const url of urls) await post('/admin/endpoints', { url });
  const queue = new RedisQueueClient({ url: servers.redis.url });
  bench.defer(() => queue.close());
  async function holdBacklog(numbers: number[]) {
    // The endpoints are leased to a processor that does not exist, and the real one needs a moment to notice.
    await stack.database.query(
      `UPDATE outbound_endpoints SET served_by = 'nobody', served_until = '2999-01-01'`,
    );
    await sleep(1000);
    const stored = (await stack.database.count('payments')) + numbers.length;
    for (let at = 0; at < numbers.length; at += BATCH) {
      await post('/payments/batch', { payments: numbers.slice(at, at + BATCH).map(samplePayment) });
    }
    await until(async () => (await stack.database.count('payments')) === stored, { timeout: 60_000 });
    return async () => {
      await stack.database.query('UPDATE outbound_endpoints SET served_by = NULL');
      announce(queue, 'endpoints');
    };
  }
  return { stack, endpoints: urls.length, post, holdBacklog };
}

async function startPeer(bench: Bench, servers: Servers, urls: string[]): Promise<Sender> {
  const { database, env: urlsOfServers } = await migratedDatabase(servers);
  const PORT = String(await freePort());
  const env = {
    ...urlsOfServers,
    PORT,
    API_KEYS: API_KEY,
    ENDPOINT_URLS: urls.join(),
    WEBHOOK_SECRET: 'secret',
  };
  // Both stacks have a queue named "payments", but BullMQ's keys have a prefix.
  const [gateway, processor] = await Promise.all(
    ['payments-gateway', 'webhooks-worker'].map((app) => startPeerApp(bench, app, env)),
  );
  const stack = { ...servers, url: `http://127.0.0.1:${PORT}`, env, database, gateway, processor };
  const queues = urls.map((_, place) => new Queue(endpointQueueName(place), queueOptions(env.REDIS_URL)));
  bench.defer(() => Promise.all(queues.map((queue) => queue.close())));
  async function holdBacklog(numbers: number[]) {
    await Promise.all(queues.map((queue) => queue.pause()));
    for (let at = 0; at < numbers.length; at += BATCH) {
      const jobs = numbers
        .slice(at, at + BATCH)
        .map((n) => eventJob(randomBytes(20).toString('hex'), samplePayment(n)));
      await Promise.all(queues.map((queue) => queue.addBulk(jobs)));
    }
    return () => Promise.all(queues.map((queue) => queue.resume()));
  }
  return { stack, endpoints: urls.length, post: poster(bench, stack.url), holdBacklog };
}

/** Runs `load` on empty tables, and fails unless each event reached each endpoint just once and was logged. */
async function runRound(
  { stack: { database }, endpoints }: Sender,
  sink: Sink,
  numbers: number[],
  load: () => Promise<unknown>,
) {
  for (const table of ['outbound_deliveries', 'outbound_attempts']) await database.query(`TRUNCATE ${table}`);
  const arrivals = new Map<number, { endpoint: number; event: number; at: number }>();
  let calls = 0;
  sink.onDelivery = (endpoint, reference) => {
    const event = Number(reference);
    calls++;
    arrivals.set(event * endpoints + endpoint, { endpoint, event, at: performance.now() });
  };
  const [startedAt, deliveries] = [performance.now(), numbers.length * endpoints];
  await load();
  await until(() => arrivals.size === deliveries, { timeout: 120_000, interval: 5 });
  const loggedAt = await until(async () => {
    const askedAt = performance.now();
    return (await database.count('outbound_attempts')) >= deliveries && askedAt;
  });
  if (calls !== deliveries) throw new Error(`${deliveries} deliveries made ${calls} calls`);
  return { deliveries, seconds: (loggedAt - startedAt) / 1000, arrivals: [...arrivals.values()] };
}

async function drain(sender: Sender, sink: Sink, seconds: number) {
  const numbers = nextEvents(Math.ceil((seconds * BACKLOG_PER_SECOND) / sender.endpoints));
  const release = await sender.holdBacklog(numbers);
  const { processor, redis, mysql } = sender.stack;
  const cpu = watchCpu({ processor, redis, mysql, receiver: process });
  const round = await runRound(sender, sink, numbers, release);
  return { perSecond: round.deliveries / round.seconds, ...cpu(round.deliveries) };
}

/** The time from `POST /payments` to the receiver. A hanging endpoint is left out. */
async function paced(sender: Sender, sink: Sink, count: number, gapMs: number, hanging = false) {
  if (hanging) sink.hanging = 0;
  const [numbers, sentAt] = [nextEvents(count), new Map<number, number>()];
  const { arrivals } = await runRound(sender, sink, numbers, async () => {
    const [start, posts] = [performance.now(), [] as Promise<void>[]];
    for (const number of numbers) {
      await sleep(Math.max(0, start + (posts.length + 1) * gapMs - performance.now()));
      sentAt.set(number, performance.now());
      posts.push(sender.post('/payments', samplePayment(number)));
    }
    await Promise.all([...posts, sleep(200)]);
    sink.recover();
  });
  const delays = arrivals
    .filter(({ endpoint }) => !hanging || endpoint > 0)
    .map(({ event, at }) => at - sentAt.get(event)!)
    .sort((a, b) => a - b);
  return { p50Ms: delays[delays.length >> 1], p99Ms: delays[Math.floor(delays.length * 0.99)] };
}

export default async function (bench: Bench) {
  const sink = await startSink();
  bench.defer(() => sink.close());
  const mysql = await bench.mysql();

  for (const count of [1, 10]) {
    const servers = { redis: await bench.redis(), mysql };
    const urls = Array.from({ length: count }, (_, place) => `${sink.url}/${place}`);
    const [ours, peer] = await Promise.all([
      startPaybelt(bench, servers, urls),
      startPeer(bench, servers, urls),
    ]);
    await tunePeer(bench, peer.stack, async () => (await drain(peer, sink, 0.5)).perSecond, 'webhooks');
    for (const sender of [ours, peer]) await drain(sender, sink, 0.5);
    const { paybelt, bullmq } = await bench.compare({
      paybelt: () => drain(ours, sink, bench.duration),
      bullmq: () => drain(peer, sink, bench.duration),
    });
    const endpoints = count === 1 ? 'one endpoint' : `${count} endpoints`;
    bench.report({
      name: `A backlog of outbound webhooks to ${endpoints}`,
      unit: 'deliveries/s',
      value: paybelt.perSecond,
      peer: { name: 'BullMQ', value: bullmq.perSecond },
      target: '2x',
      met: paybelt.perSecond >= 2 * bullmq.perSecond,
    });
    for (const sender of [ours, peer]) await paced(sender, sink, 200, 5);
    await reportLatency(bench, sink, ours, peer, `${endpoints}, 100 payments/s`, 10);
    // With this gap each event finds the endpoint idle.
    if (count === 1) await reportLatency(bench, sink, ours, peer, `${endpoints}, a payment every 0.8 s`, 800);
    else await reportIsolation(bench, sink, ours, peer);
    await Promise.all([ours, peer].flatMap(({ stack }) => [stack.gateway.kill(), stack.processor.kill()]));
  }
}

async function reportLatency(
  bench: Bench,
  sink: Sink,
  ours: Sender,
  peer: Sender,
  load: string,
  gapMs: number,
) {
  const count = Math.max(FEWEST_SAMPLES, Math.round((bench.duration * 1000) / gapMs));
  const { paybelt, bullmq } = await bench.compare({
    paybelt: () => paced(ours, sink, count, gapMs),
    bullmq: () => paced(peer, sink, count, gapMs),
  });
  bench.report({
    name: `p50 from POST /payments to the receiver, ${load}`,
    unit: 'ms',
    value: paybelt.p50Ms,
    peer: { name: 'BullMQ', value: bullmq.p50Ms },
    target: 'no slower',
    met: paybelt.p50Ms <= bullmq.p50Ms,
  });
}

async function reportIsolation(bench: Bench, sink: Sink, ours: Sender, peer: Sender) {
  // The round ends within the timeout of a call, so that every delivery takes one attempt.
  const count = 100 * Math.min(10, bench.duration);
  const { paybelt, bullmq } = await bench.compare({
    paybelt: () => paced(ours, sink, count, 10, true),
    bullmq: () => paced(peer, sink, count, 10, true),
  });
  bench.report({
    name: 'p99 of nine endpoints while the tenth hangs, 100 payments/s',
    unit: 'ms',
    value: paybelt.p99Ms,
    peer: { name: 'BullMQ', value: bullmq.p99Ms },
  });
}
