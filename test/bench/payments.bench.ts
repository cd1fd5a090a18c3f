// The main job, from HTTP to a stored row, beside the expert BullMQ stack.
import { type Bench, formatNumber } from './harness.js';
import { reportMemory } from './memory.js';
import type { PaymentLoad } from './payment-load.js';
import { runRound, startPaybeltStack, startPeerStack, tunePaymentsPeer, warmUp } from './payment-stacks.js';

const CONNECTIONS = 64;

export default async function (bench: Bench) {
  const servers = { redis: await bench.redis(), mysql: await bench.mysql() };
  const paybelt = await startPaybeltStack(bench, servers);
  const bullmq = await startPeerStack(bench, servers);
  const flatOut = { connections: CONNECTIONS, seconds: bench.duration };
  const both = (load: PaymentLoad) =>
    bench.compare({ paybelt: () => runRound(paybelt, load), bullmq: () => runRound(bullmq, load) });

  // A process is new only once, so this is a single round, and the peer has its usual settings.
  const [ourFirst, peersFirst] = [await runRound(paybelt, flatOut), await runRound(bullmq, flatOut)];
  bench.report({
    name: `POST /payments, ${CONNECTIONS} connections, in new processes`,
    unit: 'stored/s',
    value: ourFirst.storedPerSecond,
    peer: { name: 'BullMQ', value: peersFirst.storedPerSecond },
  });

  await tunePaymentsPeer(bench, bullmq);
  await warmUp(bench, [paybelt, bullmq], flatOut);

  console.log('One payment a request (µs are CPU time for each payment)');
  const single = await both(flatOut);
  const peerRate = { name: 'BullMQ', value: single.bullmq.storedPerSecond };
  bench.report({
    name: `POST /payments, ${CONNECTIONS} connections`,
    unit: 'stored/s',
    value: single.paybelt.storedPerSecond,
    peer: peerRate,
    target: '3x',
    met: single.paybelt.storedPerSecond >= 3 * peerRate.value,
  });

  console.log("At half the peer's top rate");
  const rate = Math.round(peerRate.value / 2);
  const paced = await both({ ...flatOut, rate });
  bench.report({
    name: `p99 of the answer at ${formatNumber(rate)}/s`,
    unit: 'ms',
    value: paced.paybelt.p99Ms,
    peer: { name: 'BullMQ', value: paced.bullmq.p99Ms },
    target: 'at most 1x',
    met: paced.paybelt.p99Ms <= paced.bullmq.p99Ms,
  });

  console.log('1,000 connections that open at once');
  const crowded = await both({ connections: 1000, seconds: 2 });
  bench.report({
    name: 'p99 of the answer when 1,000 connections open at once',
    unit: 'ms',
    value: crowded.paybelt.p99Ms,
    peer: { name: 'BullMQ', value: crowded.bullmq.p99Ms },
    target: 'at most 1x',
    met: crowded.paybelt.p99Ms <= crowded.bullmq.p99Ms,
  });

  console.log('100 payments a request');
  const batches = await bench.compareWarm({ paybelt: () => runRound(paybelt, { ...flatOut, batch: 100 }) });
  bench.report({
    name: 'POST /payments/batch, 100 a request',
    unit: 'stored/s',
    value: batches.paybelt.storedPerSecond,
    peer: { ...peerRate, name: 'BullMQ, singly' },
    target: '12x',
    met: batches.paybelt.storedPerSecond >= 12 * peerRate.value,
  });

  reportMemory(bench, 'under load', paybelt, bullmq);
}
