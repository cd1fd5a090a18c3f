import Sequencer from '@jest/test-sequencer';

// Their installs and builds take longest, and would starve the tests that watch a clock.
const FIRST = ['containers', 'installed', 'queue-package'].map((name) => `test/packaging/${name}.spec.ts`);
// These are small files with long tests. Sorted by size, they would come last and leave the other worker idle.
FIRST.push(
  'test/faults/runs.spec.ts',
  'test/e2e/provider-kit.spec.ts',
  'test/e2e/console/outages.spec.ts',
  'test/e2e/payments/storm.spec.ts',
);

/** The rest keep Jest's order: the slowest of the last run first, or else the largest. */
export default class extends Sequencer {
  async sort(tests) {
    const sorted = await super.sort(tests);
    const first = FIRST.flatMap((file) => sorted.filter(({ path }) => path.endsWith(file)));
    return [...new Set([...first, ...sorted])];
  }
}
