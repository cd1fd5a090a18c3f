// Signed 2 kB webhooks, from HTTP to a stored row, beside the expert BullMQ stack.
import type { Bench } from './harness.js';
import { reportMemory } from './memory.js';
import { compareIntake } from './webhook-load.js';

export default async function (bench: Bench) {
  const { rate, ours, peer } = await compareIntake(bench, 2000);
  bench.report({ ...rate, target: '2x', met: rate.value >= 2 * rate.peer.value });
  reportMemory(bench, '2 kB webhooks', ours, peer);
}
