// The main job on servers whose every fsync takes 2 ms longer, as on a cloud disk.
import type { Bench } from './harness.js';
import { runRound, startPaybeltStack, startPeerStack, tunePaymentsPeer, warmUp } from './payment-stacks.js';
import { startSlowMysql, startSlowRedis } from './slow-servers.js';

const DELAY_MS = 2;

export default async function (bench: Bench) {
  const servers = {
    redis: await startSlowRedis(bench, DELAY_MS),
    mysql: await startSlowMysql(bench, DELAY_MS),
  };
  const paybelt = await startPaybeltStack(bench, servers);
  const bullmq = await startPeerStack(bench, servers);
  await tunePaymentsPeer(bench, bullmq);
  const load = { connections: 64, seconds: bench.duration };
  await warmUp(bench, [paybelt, bullmq], load);

  const rates = await bench.compare({
    paybelt: () => runRound(paybelt, load),
    bullmq: () => runRound(bullmq, load),
  });
  bench.report({
    name: `POST /payments, each fsync ${DELAY_MS} ms longer`,
    unit: 'stored/s',
    value: rates.paybelt.storedPerSecond,
    peer: { name: 'BullMQ', value: rates.bullmq.storedPerSecond },
    target: '3x',
    met: rates.paybelt.storedPerSecond >= 3 * rates.bullmq.storedPerSecond,
  });
}
