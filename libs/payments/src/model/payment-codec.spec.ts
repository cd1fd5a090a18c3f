import fc from 'fast-check';
import { decodePayment, encodePayment, paymentIdOf, toAccepted } from './payment-codec.js';

const JOHN = {
  first_name: 'JOHN',
  last_name: 'DOE',
  payment_mode: 'CASH',
  payment_ref_no: '-',
  amount: 5000.25,
};
const RELEASED_ID = 'pay_0bafe22156d2698c143b86048fe6b0d47cef8ebe';

it('gives the id that the first release gave, whichever fields are absent or at their default', () => {
  const defaults = {
    capture: ' Automatic',
    return_url: null,
    payment_date: null,
    metadata: {},
    currency: null,
  };
  expect(paymentIdOf(toAccepted({ ...JOHN, ...defaults }), 'order-1')).toBe(RELEASED_ID);
  expect(JSON.parse(encodePayment(toAccepted({ ...JOHN, ...defaults })).text)).toEqual([
    1,
    'JOHN',
    'DOE',
    'CASH',
    '-',
    '5000.2500',
  ]);
});

it('gives back each payment, and tells any two apart', () => {
  const request = fc.record(
    {
      payment_ref_no: fc.oneof(fc.string(), fc.nat()),
      currency: fc.constant('EUR'),
      metadata: fc.dictionary(fc.constantFrom('a', 'b'), fc.string(), { minKeys: 1, noNullPrototype: true }),
      payment_method: fc.string(),
      capture: fc.constant('manual'),
      return_url: fc.constant('https://shop.example/done'),
      payment_date: fc.constant('2020-01-01T00:00:00Z'),
    },
    { requiredKeys: [], noNullPrototype: true },
  );
  const payment = fc
    .tuple(request, fc.constantFrom('default', 'shop'))
    .map(([fields, client]) => toAccepted({ ...JOHN, ...fields }, client));
  fc.assert(
    fc.property(payment, payment, (one, other) => {
      expect(decodePayment(JSON.parse(encodePayment(one).text))).toEqual(one);
      if (paymentIdOf(one, 'key') === paymentIdOf(other, 'key')) expect(one).toEqual(other);
    }),
    { seed: 12, numRuns: 500 },
  );
});

it('leaves a message with a field that it does not know to a later release', () => {
  expect(
    decodePayment([2, 'A', 'B', 'CASH', 1, '1.0000', null, null, null, null, { tip: '1' }]),
  ).toBeUndefined();
});
