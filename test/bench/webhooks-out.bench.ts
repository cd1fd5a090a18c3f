// Payment events, from their publishing to a local receiver and the log of attempts, beside the expert BullMQ stack.
import { hash, randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Queue } from 'bullmq';
import { QueueRecord, RedisQueueClient } from '#queue';
import { PAYMENT_EVENTS_EXCHANGE } from '#topology';
import type { TestDatabase } from '../support/database.js';
import { ADMIN_KEY } from '../support/keys.js';
import type { PaybeltProcess } from '../support/paybelt-process.js';
import { until } from '../support/until.js';
import { watchCpu } from './cpu-watch.js';
import type { Bench } from './harness.js';
import { migratedDatabase, type Servers, startPaybeltStack, startPeerApp } from './payment-stacks.js';
import { queueOptions } from './peer/tuning.js';
import { type Sink, startSink } from './webhook-sink.js';

const MOST_OUTSTANDING = 10_000;
const PACED_EVENTS_PER_SECOND = 100;

type Event = ReturnType<typeof paymentEvent>;

interface Sender extends Servers {
  database: TestDatabase;
  processor: PaybeltProcess;
  endpoints: number;
  publish(events: Event[]): Promise<unknown>;
}

function paymentEvent(salt: string, n: number) {
  const [digits, timestamp] = [hash('sha1', `${salt}${n}`), new Date().toISOString()];
  const names = {
    first_name: 'Mary-Ann',
    last_name: 'SMITH',
    payment_mode: 'CHEQUE',
    payment_ref_no: `${n}`,
  };
  const absent = { currency: null, metadata: null, provider: null, payment_method: null, provider_id: null };
  const data = {
    id: `pay_${digits}`,
    payment_id: n,
    status: 'recorded',
    payment_date: timestamp,
    amount: '985.6500',
  };
  return {
    id: `evt_${digits}_0`,
    type: 'payment.recorded',
    timestamp,
    data: { ...data, ...names, ...absent },
  };
}

async function startPaybelt(bench: Bench, servers: Servers, urls: string[]): Promise<Sender> {
  const settings = { SECRETS_KEY: randomBytes(32).toString('hex'), OUTBOUND_ALLOW_CIDRS: '127.0.0.1/32' };
  const stack = await startPaybeltStack(bench, servers, settings);
  const client = new RedisQueueClient({ url: servers.redis.url });
  bench.defer(() => client.close());
  for (const url of urls) {
    const headers = { authorization: `Bearer ${ADMIN_KEY}`, 'content-type': 'application/json' };
    const response = await fetch(`${stack.url}/admin/endpoints`, {
      method: 'POST',
      headers,
      body: JSON.stringify({ url }),
    });
    if (!response.ok) throw new Error(await response.text());
  }
  const publish = (events: Event[]) =>
    client.broadcastAll(
      PAYMENT_EVENTS_EXCHANGE,
      events.map((event) => ({ topic: event.type, data: new QueueRecord(event, { id: event.id }) })),
    );
  return { ...stack, endpoints: urls.length, publish };
}

/** The peer has no dispatcher to pay for: its producer adds each event straight to the endpoints' queues. */
async function startPeer(bench: Bench, servers: Servers, urls: string[]): Promise<Sender> {
  const { database, env } = await migratedDatabase(servers);
  const settings = { ...env, ENDPOINT_URLS: urls.join(), WEBHOOK_SECRET: randomBytes(16).toString('hex') };
  const processor = await startPeerApp(bench, 'webhooks-worker', settings);
  const queues = urls.map(
    (_, place) => new Queue(`endpoint-${urls.length}-${place}`, queueOptions(env.REDIS_URL)),
  );
  bench.defer(() => Promise.all(queues.map((queue) => queue.close())));
  const publish = (events: Event[]) => {
    const jobs = events.map(({ id, ...data }) => ({ name: 'send', data, opts: { jobId: id } }));
    return Promise.all(queues.map((queue) => queue.addBulk(jobs)));
  };
  return { ...servers, database, processor, endpoints: urls.length, publish };
}

/** Runs `load` on empty tables, and fails unless each event that it published reached each endpoint just once. */
async function runRound(
  { database, endpoints, publish }: Sender,
  sink: Sink,
  load: (send: (count: number) => Promise<unknown>, outstanding: () => number) => Promise<void>,
) {
  for (const table of ['outbound_deliveries', 'outbound_attempts']) await database.query(`TRUNCATE ${table}`);
  const [salt, sentAt, seen, delays] = [
    randomBytes(8).toString('hex'),
    [] as number[],
    new Set(),
    [] as number[],
  ];
  let calls = 0;
  sink.onDelivery = (endpoint, event) => {
    calls++;
    seen.add(event * endpoints + endpoint);
    if (endpoint > 0) delays.push(performance.now() - sentAt[event]);
  };
  const send = (count: number) =>
    publish(Array.from({ length: count }, () => paymentEvent(salt, sentAt.push(performance.now()) - 1)));
  const outstanding = () => sentAt.length * endpoints - seen.size;
  await load(send, outstanding);

  const deliveries = sentAt.length * endpoints;
  await until(() => outstanding() === 0, { timeout: 120_000, interval: 5 });
  const loggedAt = await until(async () => {
    const askedAt = performance.now();
    return (await database.count('outbound_attempts')) >= deliveries && askedAt;
  });
  if (calls !== deliveries) throw new Error(`${deliveries} deliveries made ${calls} calls`);
  return { deliveries, seconds: (loggedAt - sentAt[0]) / 1000, delays };
}

async function flatOut(sender: Sender, sink: Sink, seconds: number) {
  const { processor, redis, mysql } = sender;
  const cpu = watchCpu({ processor, redis, mysql, 'producer and receiver': process });
  const round = await runRound(sender, sink, async (send, outstanding) => {
    for (const end = performance.now() + seconds * 1000; performance.now() < end;) {
      await (outstanding() < MOST_OUTSTANDING ? send(500 / sender.endpoints) : sleep(5));
    }
  });
  return { perSecond: round.deliveries / round.seconds, ...cpu(round.deliveries) };
}

/** The delays of all endpoints but the first, which may hang. */
async function paced(sender: Sender, sink: Sink, seconds: number, hanging: boolean) {
  if (hanging) sink.hanging = 0;
  const { delays } = await runRound(sender, sink, async (send) => {
    const [start, sends] = [performance.now(), [] as Promise<unknown>[]];
    while (sends.length < seconds * PACED_EVENTS_PER_SECOND) {
      await sleep(Math.max(0, start + (sends.length * 1000) / PACED_EVENTS_PER_SECOND - performance.now()));
      sends.push(send(1));
    }
    await Promise.all([...sends, sleep(200)]);
    sink.recover();
  });
  delays.sort((a, b) => a - b);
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
    for (const sender of [ours, peer]) await flatOut(sender, sink, Math.min(3, bench.duration));
    const { paybelt, bullmq } = await bench.compare({
      paybelt: () => flatOut(ours, sink, bench.duration),
      bullmq: () => flatOut(peer, sink, bench.duration),
    });
    bench.report({
      name: `Outbound webhooks to ${count === 1 ? 'one endpoint' : `${count} endpoints`}`,
      unit: 'deliveries/s',
      value: paybelt.perSecond,
      peer: { name: 'BullMQ', value: bullmq.perSecond },
      target: '2x',
      met: paybelt.perSecond >= 2 * bullmq.perSecond,
    });
    if (count > 1) await reportIsolation(bench, sink, ours, peer);
  }
}

async function reportIsolation(bench: Bench, sink: Sink, ours: Sender, peer: Sender) {
  // Within the timeout of a call, so that every delivery takes one attempt.
  const seconds = Math.min(10, bench.duration);
  for (const sender of [ours, peer]) await paced(sender, sink, 2, false);
  const { healthy, hanging, bullmq } = await bench.compare({
    healthy: () => paced(ours, sink, seconds, false),
    hanging: () => paced(ours, sink, seconds, true),
    bullmq: () => paced(peer, sink, seconds, true),
  });
  const name = `p99 of nine endpoints while the tenth hangs, ${PACED_EVENTS_PER_SECOND} events/s`;
  bench.report({
    name,
    unit: 'ms',
    value: hanging.p99Ms,
    peer: { name: 'none hanging', value: healthy.p99Ms },
    target: 'at most 1.2x',
    met: hanging.p99Ms <= 1.2 * healthy.p99Ms,
  });
  bench.report({ name, unit: 'ms', value: hanging.p99Ms, peer: { name: 'BullMQ', value: bullmq.p99Ms } });
}
