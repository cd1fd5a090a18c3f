import { peakMemoryMb } from '../support/processes.js';
import type { Bench } from './harness.js';

type Apps = Record<'gateway' | 'processor', { pid: number }>;

const LIMIT_MB = 200;

/** The most that each app has had resident since its start. */
export function reportMemory(bench: Bench, during: string, ours: Apps, peer?: Apps, limited = true) {
  for (const app of ['gateway', 'processor'] as const) {
    const value = peakMemoryMb(ours[app].pid);
    bench.report({
      name: `Peak memory of the ${app}, ${during}`,
      unit: 'MB',
      value,
      peer: peer && { name: 'BullMQ', value: peakMemoryMb(peer[app].pid) },
      ...(limited && { target: `under ${LIMIT_MB}`, met: value < LIMIT_MB }),
    });
  }
}
