// From the start of a processor to the row of a payment that was waiting for it.
import { PAYBELT_MAIN, spawnNode } from '../support/paybelt-process.js';
import { until } from '../support/until.js';
import type { Bench } from './harness.js';
import { sendPayments } from './payment-load.js';
import { type Stack, startPaybeltStack, startPeerStack } from './payment-stacks.js';

export default async function (bench: Bench) {
  const servers = { redis: await bench.redis(), mysql: await bench.mysql() };
  const [ours, peer] = [await startPaybeltStack(bench, servers), await startPeerStack(bench, servers)];
  await Promise.all([ours.processor.stop(), peer.processor.stop()]);

  async function untilFirstRow({ url, database, env }: Stack, script: string, ...args: string[]) {
    const before = await database.count('payments');
    const { payments } = await sendPayments(url, { connections: 1, seconds: 1, limit: 1 });
    const startedAt = performance.now();
    const processor = spawnNode(script, args, env);
    bench.defer(() => processor.kill());
    await until(async () => (await database.count('payments')) === before + payments);
    const milliseconds = performance.now() - startedAt;
    await processor.stop();
    return milliseconds;
  }

  const { paybelt, bullmq } = await bench.compare({
    paybelt: () => untilFirstRow(ours, PAYBELT_MAIN, 'processor'),
    bullmq: () => untilFirstRow(peer, 'dist/test/bench/peer/payments-worker.js'),
  });
  bench.report({
    name: "From a processor's start to its first row",
    unit: 'ms',
    value: paybelt,
    peer: { name: 'BullMQ', value: bullmq },
    target: 'no slower',
    met: paybelt <= bullmq,
  });
}
