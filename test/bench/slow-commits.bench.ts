// Charges and refunds when each of MySQL's commits takes 5 ms longer, with one processor and with four.
import { startProcessor } from '../support/paybelt-process.js';
import { startChargingStack } from './charge-load.js';
import { compareFlows } from './charges.bench.js';
import type { Bench } from './harness.js';
import { startPeerApp, startPeerStack } from './payment-stacks.js';
import { startSlowMysql } from './slow-servers.js';

const DELAY_MS = 5;

export default async function (bench: Bench) {
  const servers = { redis: await bench.redis(), mysql: await startSlowMysql(bench, DELAY_MS) };
  const ours = await startChargingStack(bench, servers);
  const peer = await startPeerStack(bench, servers, {}, 'charges');
  await compareFlows(bench, ours, peer, `${DELAY_MS} ms commits, 1 processor`);

  // The peer's further workers get the settings that were best for one.
  for (let count = 1; count < 4; count++) {
    const processor = await startProcessor(ours.env!);
    bench.defer(() => processor.kill());
    await startPeerApp(bench, 'charges-worker', peer.env!);
  }
  await compareFlows(bench, ours, peer, `${DELAY_MS} ms commits, 4 processors`, false);
}
