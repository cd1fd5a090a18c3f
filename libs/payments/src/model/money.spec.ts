import fc from 'fast-check';
import { LosslessNumber } from 'lossless-json';
import { amountProblem, canonicalAmount, currencyDecimals, toMinorUnits, toTenThousandths } from './money.js';

const spell = (units: bigint) => `${units / 10_000n}.${String(units % 10_000n).padStart(4, '0')}`;

describe('amounts', () => {
  it.each([
    [5000.25, '5000.2500'],
    ['5.1', '5.1000'],
    [5, '5.0000'],
    [0.0001, '0.0001'],
    ['.5', '0.5000'],
    [' 007.50 ', '7.5000'],
    ['1.250000', '1.2500'],
    [1234567890123.45, '1234567890123.4500'],
    ['9999999999999.9999', '9999999999999.9999'],
  ])('takes %p as %p', (value, canonical) => {
    expect(amountProblem(value)).toBeUndefined();
    expect(canonicalAmount(value)).toBe(canonical);
  });

  it.each([
    [1.00005, /4 decimals/],
    [1e-7, /4 decimals/],
    [0.1 + 0.2, /4 decimals/],
    [new LosslessNumber('1.00000000000000000001'), /4 decimals/],
    [new LosslessNumber('9999999999999.9999'), /send it as a string/],
    [1234567890123.456, /send it as a string/],
    [1e21, /send it as a string/],
    [Infinity, /send it as a string/],
    ['10000000000000', /13 digits/],
    [0, /above zero/],
    ['0.0000', /above zero/],
    [-5, /above zero/],
    ['1,234.50', /no separators/],
    ['$5', /no separators/],
    ['1e3', /no separators/],
    ['', /no separators/],
    [true, /number or a decimal string/],
    [[5], /number or a decimal string/],
  ])('refuses %p', (value, message) => {
    expect(amountProblem(value)).toMatch(message);
  });

  it('keeps every amount exact, and refuses a JSON number that it cannot keep', () => {
    const anyLength = fc.integer({ min: 1, max: 17 }).chain((n) => fc.bigInt(1n, 10n ** BigInt(n) - 1n));
    fc.assert(
      fc.property(anyLength, (units) => {
        const text = spell(units);
        expect(amountProblem(text)).toBeUndefined();
        expect(toTenThousandths(canonicalAmount(text))).toBe(units);
        if (units >= 10n ** 15n) return;
        expect(amountProblem(Number(text))).toBeUndefined();
        expect(canonicalAmount(Number(text))).toBe(text);
      }),
      { seed: 1, numRuns: 2000 },
    );
  });
});

describe('minor units', () => {
  it('never rounds', () => {
    expect(toMinorUnits('78.4000', 2)).toBe(7840n);
    expect(toMinorUnits('80.5000', currencyDecimals('JPY')!)).toBeUndefined();
  });
});
