import slotOf from 'cluster-key-slot';
import fc from 'fast-check';
import { checkQueueName, shardIndex, shardsOf } from './keys.js';

function isAllowed(name: string) {
  try {
    checkQueueName(name);
    return true;
  } catch {
    return false;
  }
}

it("keeps all of a shard's keys in one slot, whatever braces its name has", () => {
  const name = fc.string({ unit: fc.constantFrom(...'{}aé:'), minLength: 1 }).filter(isAllowed);
  fc.assert(
    fc.property(name, (queue) => {
      for (const shard of shardsOf(queue, 3)) {
        expect(new Set([...shard.keys, shard.heldBy('me')].map((key) => slotOf(key))).size).toBe(1);
      }
    }),
    { seed: 1, numRuns: 200 },
  );
});

// Waiting messages are found again only while these stay the same.
it('names and chooses shards as stored data expects', () => {
  expect(shardsOf('payments', 3).map(({ list }) => list)).toEqual([
    'payments',
    '{0}payments#1',
    '{162}payments#2',
  ]);
  expect(['a', 'b', 'order-1', 'order-2'].map((id) => shardIndex(id, 12))).toEqual([5, 6, 3, 4]);
});
