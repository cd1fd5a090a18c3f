import { freeBuffers } from './buffers.js';

const MIB = 2 ** 20;
const heldMib = () => process.memoryUsage().arrayBuffers / MIB;

it('frees a buffer at once, and leaves one alone that shares its memory', () => {
  const [own, shared] = [Buffer.alloc(20 * MIB), Buffer.alloc(MIB, 7)];
  const before = heldMib();
  freeBuffers([own, shared.subarray(1), Buffer.from('pooled')]);
  expect(before - heldMib()).toBeGreaterThan(19);
  expect([own.length, shared.length, shared[1]]).toEqual([0, MIB, 7]);
});
