import { fromStripeAmount, toStripeAmount } from './amounts.js';

it.each([
  ['78.4000', 'USD', 7840],
  ['80.0000', 'JPY', 80],
  ['5.0000', 'ISK', 500],
  ['5.0000', 'MGA', 5],
  ['5.1200', 'KWD', 5120],
])('gives Stripe %s %s as %d, and reads that back with either sign', (amount, currency, units) => {
  expect(toStripeAmount(amount, currency)).toBe(units);
  expect([units, -units].map((each) => fromStripeAmount(each, currency))).toEqual([amount, `-${amount}`]);
});

it('has no integer for an amount that a double would round', () => {
  expect(toStripeAmount('9999999999999.9990', 'KWD')).toBeUndefined();
});
