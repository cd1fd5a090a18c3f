// What the wait for replicas costs the main job, and how much Redis CPU time a payment takes.
import { cpuSeconds } from '../support/processes.js';
import { startTopology, type TopologyName } from '../support/redis-topologies.js';
import { withDurability } from '../support/durability.js';
import type { PrivateMysql, PrivateRedis } from '../support/servers.js';
import { Bench } from './harness.js';
import type { PaymentLoad } from './payment-load.js';
import { runRound, startPaybeltStack } from './payment-stacks.js';

const CONNECTIONS = 64;
const WARM_UP_SECONDS = 2;
const SHAPES = { singly: undefined, 'in batches of 100': 100 };
// Nine servers share the cores with the load, and a late answer must not be taken for a death.
const PATIENT = ['repl-timeout 30'];

/** Primaries with two replicas each, and both apps on them. Resolves to a function that runs one round. */
async function startContender(bench: Bench, mysql: PrivateMysql, name: TopologyName, durability: string) {
  const config = name === 'cluster' ? [...PATIENT, 'cluster-node-timeout 15000'] : PATIENT;
  const topology = await startTopology(name, { replicas: 2, config });
  bench.defer(() => topology.stop());
  const primaries = await topology.primaries();
  const redis = { url: withDurability(topology.url, durability), pid: primaries[0].pid } as PrivateRedis;
  const stack = await startPaybeltStack(bench, { redis, mysql });
  const primariesCpu = () => primaries.reduce((sum, { pid }) => sum + cpuSeconds(pid), 0);
  return async (load: PaymentLoad) => {
    const before = primariesCpu();
    const { storedPerSecond, p50Ms } = await runRound(stack, load);
    const primariesUs = ((primariesCpu() - before) * 1e6) / (await stack.database.count('payments'));
    return { storedPerSecond, p50Ms, primariesUs };
  };
}

async function measure(bench: Bench, mysql: PrivateMysql, name: TopologyName) {
  const waiting = await startContender(bench, mysql, name, 'full');
  const hasty = await startContender(bench, mysql, name, 'disk');
  const flatOut = { connections: CONNECTIONS, seconds: bench.duration };
  for (const round of [waiting, hasty]) await round({ ...flatOut, seconds: WARM_UP_SECONDS });

  for (const [shape, batch] of Object.entries(SHAPES)) {
    console.log(`${name}, ${shape}`);
    const load = { ...flatOut, batch };
    const { wait, noWait } = await bench.compare({ wait: () => waiting(load), noWait: () => hasty(load) });
    bench.report({
      name: `Waiting for replicas: ${name}, ${shape}`,
      unit: 'stored/s',
      value: wait.storedPerSecond,
      peer: { name: 'no wait', value: noWait.storedPerSecond },
      target: 'at least 0.75x',
      met: wait.storedPerSecond >= 0.75 * noWait.storedPerSecond,
    });
    bench.report({
      name: `Primaries' CPU time: ${name}, ${shape}`,
      unit: 'µs/payment',
      value: wait.primariesUs,
    });
  }
}

export default async function (bench: Bench) {
  const mysql = await bench.mysql();
  for (const name of ['sentinel', 'cluster'] as const) {
    // A bench of its own, so that one topology's servers are gone before the next is measured.
    const part = new Bench(bench.duration, bench.rounds);
    bench.defer(() => part.close());
    await measure(part, mysql, name);
    await part.close();
    part.results.forEach((result) => bench.report(result));
  }
}
