import fc from 'fast-check';
import { Random } from './random.js';
import { faultsOn, schedule } from './schedule.js';

function deal(faults: ReturnType<typeof faultsOn>, seed: number, decks: number) {
  const steps = [];
  for (const step of schedule(faults, new Random(seed))) {
    if (steps.flat().length >= decks * faults.length) break;
    steps.push(step);
  }
  return steps;
}

describe.each(['single', 'sentinel', 'cluster'] as const)('the schedule on %s', (topology) => {
  const faults = faultsOn(topology);

  it('follows from the seed', () => {
    expect(deal(faults, 1, 3)).toEqual(deal(faults, 1, 3));
    expect(deal(faults, 1, 3)).not.toEqual(deal(faults, 2, 3));
  });

  it('deals each fault equally often, and never two on one part at once', () => {
    const property = fc.property(fc.nat(), (seed) => {
      const steps = deal(faults, seed, 3);
      const twiceOnAPart = steps
        .map((step) => step.flatMap(({ touches }) => touches))
        .filter((parts) => new Set(parts).size < parts.length);
      expect(twiceOnAPart).toEqual([]);
      expect(faults.map((fault) => steps.flat().filter((each) => each === fault).length)).toEqual(
        faults.map(() => 3),
      );
    });
    fc.assert(property, { seed: 6, numRuns: 30 });
  });
});
