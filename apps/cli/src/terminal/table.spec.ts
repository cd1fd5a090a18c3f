import fc from 'fast-check';
import { table } from './table.js';

it('aligns columns', () => {
  expect(
    table(
      ['QUEUE', 'WAITING'],
      [
        ['payments', 12_000],
        ['a', null],
      ],
    ),
  ).toBe('QUEUE     WAITING\npayments  12,000\na         -');
});

it("gives each row one line with no control character, whatever users' text holds", () => {
  const rows = fc.array(fc.tuple(fc.string({ unit: 'binary-ascii' }), fc.string({ unit: 'binary' })));
  fc.assert(
    fc.property(rows, (cells) => {
      const lines = table(['A', 'B'], cells).split('\n');
      expect(lines).toHaveLength(cells.length + 1);
      expect(lines.join('')).not.toMatch(/\p{Cc}/u);
    }),
    { seed: 1 },
  );
});
