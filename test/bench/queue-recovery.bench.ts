// With default settings: how soon a killed consumer's message runs elsewhere, and that a blocked one's does not.
import { setTimeout as sleep } from 'node:timers/promises';
import { spawnNode } from '../support/paybelt-process.js';
import { until } from '../support/until.js';
import type { Bench } from './harness.js';
import { CONTENDERS } from './queue/contenders.js';

async function withRival(bench: Bench, name: 'paybelt' | 'bullmq', message: object) {
  const { url } = await bench.redis();
  const first = spawnNode('dist/test/bench/queue/consumer-process.js', [name, url, 'work']);
  bench.defer(() => first.kill());
  const producer = await CONTENDERS[name].producer(url, 'work');
  await producer.add(message);
  await producer.close();
  await first.untilOutput(/started/);
  const redeliveredAt: number[] = [];
  const rival = await CONTENDERS[name].consumer(url, 'work', () => redeliveredAt.push(performance.now()));
  bench.defer(() => rival.close());
  return { first, redeliveredAt };
}

async function recoverySeconds(bench: Bench, name: 'paybelt' | 'bullmq') {
  const { first, redeliveredAt } = await withRival(bench, name, {});
  const killedAt = performance.now();
  await first.kill();
  return ((await until(() => redeliveredAt[0], { timeout: 120_000 })) - killedAt) / 1000;
}

export default async function (bench: Bench) {
  // BullMQ needs a minute of doing nothing, so it is measured once, beside the rest.
  const peer = recoverySeconds(bench, 'bullmq');
  const { paybelt } = await bench.compare({ paybelt: () => recoverySeconds(bench, 'paybelt') });
  const { first, redeliveredAt } = await withRival(bench, 'paybelt', { blockMs: 5000 });
  await first.untilOutput(/unblocked/);
  await sleep(2000);
  const redeliveries = redeliveredAt.length + first.output.match(/started/g)!.length - 1;

  const bullmq = { name: 'BullMQ', value: await peer };
  bench.report({
    name: 'Redelivery after kill -9',
    unit: 's',
    value: paybelt,
    peer: bullmq,
    target: '≤ 2 s',
    met: paybelt <= 2,
  });
  bench.report({
    name: 'Event loop blocked for 5 s',
    unit: 'redeliveries',
    value: redeliveries,
    target: '0',
    met: redeliveries === 0,
  });
}
