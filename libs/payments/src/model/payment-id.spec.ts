import fc from 'fast-check';
import { areIdParts, isId } from './payment-id.js';

it('takes for an id just the prefix with forty lower-case hex digits', () => {
  const withOneChange = fc
    .tuple(
      fc.stringMatching(/^pay_[0-9a-f]{40}$/),
      fc.nat(44),
      fc.constantFrom(...'09afgAF/:`é٠ '.split(''), '', '00'),
    )
    .map(([id, place, text]) => id.slice(0, place) + text + id.slice(place + 1));
  fc.assert(
    fc.property(withOneChange, (text) => isId(text) === /^pay_[0-9a-f]{40}$/.test(text)),
    { seed: 1, numRuns: 1000 },
  );
});

it('refuses forty digits that are split in another place', () => {
  expect(areIdParts({ keyHash: 'a'.repeat(24), fingerprint: 'b'.repeat(16) })).toBe(true);
  expect(areIdParts({ keyHash: 'a'.repeat(25), fingerprint: 'b'.repeat(15) })).toBe(false);
});
