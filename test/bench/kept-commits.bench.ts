// What the copies of commits cost intake: Paybelt beside a Paybelt that saves none.
import { resolve } from 'node:path';
import type { Bench } from './harness.js';
import { runRound, startPaybeltStack, warmUp } from './payment-stacks.js';

export default async function (bench: Bench) {
  const mysql = await bench.mysql();
  const NODE_OPTIONS = `--import ${resolve('dist/test/faults/deployment/no-copies.js')}`;
  const keeping = await startPaybeltStack(bench, { mysql, redis: await bench.redis() });
  const without = await startPaybeltStack(bench, { mysql, redis: await bench.redis() }, { NODE_OPTIONS });

  for (const batch of [undefined, 100]) {
    const load = { connections: 64, seconds: bench.duration, batch };
    await warmUp(bench, [keeping, without], load);
    const rates = await bench.compare({
      keeping: () => runRound(keeping, load),
      without: () => runRound(without, load),
    });
    bench.report({
      name: batch ? `POST /payments/batch, ${batch} a request` : 'POST /payments',
      unit: 'stored/s',
      value: rates.keeping.storedPerSecond,
      peer: { name: 'without copies', value: rates.without.storedPerSecond },
      target: '0.95x',
      met: rates.keeping.storedPerSecond >= 0.95 * rates.without.storedPerSecond,
    });
  }
}
