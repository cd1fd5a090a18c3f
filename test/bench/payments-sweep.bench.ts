// Intake under loads that nothing was tuned to, beside the expert BullMQ stack. The nearest to the peer comes first.
import { startProcessor } from '../support/paybelt-process.js';
import { startProxy } from '../support/tcp-proxy.js';
import type { Bench, Result } from './harness.js';
import { reportMemory } from './memory.js';
import type { PaymentLoad } from './payment-load.js';
import {
  runRound,
  type Servers,
  type Stack,
  startPaybeltStack,
  startPeerApp,
  startPeerStack,
  tunePaymentsPeer,
} from './payment-stacks.js';

const WARM_UP = { connections: 64, seconds: 2 };

const LOADS: Record<string, Partial<PaymentLoad>> = {
  '1 connection': { connections: 1 },
  '1,000 connections': { connections: 1000 },
  'Names in other scripts': {
    names: ['山田', 'Владимирович', 'عبد الرحمن', 'श्रीनिवासन', 'Παπαδόπουλος', '김민준', '👩🏽‍💻'.repeat(12)],
  },
  'Half the requests replays': { replays: true },
  'Batches of 1': { batch: 1 },
  'Batches of 1,000, 16 connections': { batch: 1000, connections: 16 },
};

export default async function (bench: Bench) {
  const servers = { redis: await bench.redis(), mysql: await bench.mysql() };
  const [ours, peer] = await startBoth(bench, servers);
  for (const [name, load] of Object.entries(LOADS)) await measure(bench, name, [ours, peer], load);
  reportMemory(bench, 'all these loads', ours, peer);

  const more = await Promise.all(
    [2, 3, 4].flatMap(() => [startProcessor(ours.env!), startPeerApp(bench, 'payments-worker', peer.env!)]),
  );
  bench.defer(() => Promise.all(more.map((app) => app.kill())));
  for (const stack of [ours, peer]) await runRound(stack, WARM_UP);
  await measure(bench, 'Four processors', [ours, peer]);
  await bench.close();

  const distant = {
    redis: await delayed(bench, await bench.redis()),
    mysql: await delayed(bench, await bench.mysql()),
  };
  await measure(bench, '2 ms round trips to Redis and MySQL', await startBoth(bench, distant));

  const rank = ({ unit, value, peer }: Result) => (unit === 'MB' ? Number.MAX_VALUE : value / peer!.value);
  bench.results.sort((a, b) => rank(a) - rank(b));
}

async function startBoth(bench: Bench, servers: Servers) {
  const stacks = await Promise.all([startPaybeltStack(bench, servers), startPeerStack(bench, servers)]);
  await tunePaymentsPeer(bench, stacks[1]);
  for (const stack of stacks) await runRound(stack, WARM_UP);
  return stacks;
}

async function delayed<Server extends { url: string; pid: number }>(bench: Bench, { url, pid }: Server) {
  const proxy = await startProxy(url);
  bench.defer(() => proxy.close());
  proxy.delay(1);
  return { url: proxy.url, pid } as Server;
}

async function measure(bench: Bench, name: string, [ours, peer]: Stack[], shape: Partial<PaymentLoad> = {}) {
  console.log(name);
  const load = { connections: 64, seconds: bench.duration, ...shape };
  const { paybelt, bullmq } = await bench.compare({
    paybelt: () => runRound(ours, load),
    bullmq: () => runRound(peer, load),
  });
  const beside = { name: 'BullMQ', value: bullmq.storedPerSecond };
  bench.report({ name, unit: 'stored/s', value: paybelt.storedPerSecond, peer: beside });
}
