import 'reflect-metadata';
import { plainToInstance } from 'class-transformer';
import { getMetadataStorage, validateSync } from 'class-validator';
import fc from 'fast-check';
import { CreateBatchDto, CreatePaymentDto } from '#payments';
import { validateDto } from '#platform';
import { JOHN } from '../../support/payments.js';

const rules = getMetadataStorage().getTargetValidationMetadatas(CreatePaymentDto, '', false, false);
const names = [...new Set(rules.map(({ propertyName }) => propertyName)), 'idempotency_key', 'unknown'];
const values = [
  null,
  '',
  ' ',
  'usd',
  'manual',
  '15.25',
  '1e3',
  'x'.repeat(256),
  '2020-01-01T00:00:00Z',
  'https://shop.example',
  0,
  1.5,
  true,
  [],
  {},
  { a: 'b' },
  { a: 1 },
];
const payments = fc
  .tuple(
    fc.dictionary(fc.constantFrom(...names), fc.constantFrom<unknown>(...values), { maxKeys: 3 }),
    fc.subarray(names, { maxLength: 1 }),
  )
  .map(([changes, absent]) =>
    Object.fromEntries(Object.entries({ ...JOHN, ...changes }).filter(([name]) => !absent.includes(name))),
  );

function pointersOf(errors: ReturnType<typeof validateSync>, parent = ''): string[] {
  return errors.flatMap(({ property, constraints, children = [] }) =>
    constraints ? `${parent}/${property}` : pointersOf(children, `${parent}/${property}`),
  );
}

it.each<[string, new () => object, fc.Arbitrary<object>]>([
  ['a payment', CreatePaymentDto, payments],
  ['a batch', CreateBatchDto, fc.record({ payments: fc.array(payments, { maxLength: 2 }) })],
])('finds the same faults in %s as validateSync does', (_, dto, bodies) => {
  const verdicts = new Set<boolean>();
  fc.assert(
    fc.property(bodies, (body) => {
      const expected = validateSync(plainToInstance(dto, body), {
        whitelist: true,
        forbidNonWhitelisted: true,
      });
      verdicts.add(expected.length === 0);
      expect(
        validateDto(dto, body)
          .map(({ pointer }) => pointer)
          .sort(),
      ).toEqual(pointersOf(expected).sort());
    }),
    { seed: 7, numRuns: 500 },
  );
  expect(verdicts.size).toBe(2);
});
