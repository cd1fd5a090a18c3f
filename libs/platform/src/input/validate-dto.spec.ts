import 'reflect-metadata';
import {
  IsIn,
  IsInt,
  IsOptional,
  IsString,
  Max,
  MaxLength,
  ValidateBy,
  ValidateIf,
  ValidateNested,
  validateSync,
} from 'class-validator';
import fc from 'fast-check';
import { FastValidation, NestedArray, validateDto } from './validate-dto.js';

class Named {
  @MaxLength(3) @IsString() name!: string;
}

class Item extends Named {
  @IsOptional() @Max(10) @IsInt() count?: number;
  @IsOptional() @IsIn(['a', 'b'], { each: true }) tags?: string[];
  @ValidateIf(({ count }) => count === 1) @IsString() reason?: string;
}

class Order {
  @NestedArray(() => Item) items!: Item[];
}

const seeded = { seed: 7, numRuns: 1000 };

it("finds the same faults as class-validator's own executor", () => {
  const value = fc.oneof(
    fc.constantFrom('a', 'abcd', 1, 11, 1.5, null, ['a'], ['a', 'c'], []),
    fc.jsonValue(),
  );
  const input = fc.dictionary(fc.constantFrom('name', 'count', 'tags', 'reason', 'other'), value);
  fc.assert(
    fc.property(input, (fields) => {
      const theirs = validateSync(Object.assign(new Item(), fields), {
        whitelist: true,
        forbidNonWhitelisted: true,
      });
      const ours = validateDto(Item, fields);
      expect(ours.map(({ pointer }) => pointer).sort()).toEqual(
        theirs.map(({ property }) => `/${property}`).sort(),
      );
      for (const { pointer, detail } of ours.filter(({ detail }) => !/required|known field/.test(detail))) {
        const { constraints } = theirs.find(({ property }) => pointer === `/${property}`)!;
        expect(Object.values(constraints!)).toContain(detail);
      }
    }),
    seeded,
  );
});

it('gives a verdict on any JSON at all', () => {
  fc.assert(
    fc.property(fc.jsonValue(), (value) => {
      expect(validateDto(Order, { items: [value, {}] })).toContainEqual({
        pointer: '/items/1/name',
        detail: 'name is required',
      });
    }),
    seeded,
  );
});

it('points at unknown fields as RFC 6901 spells them', () => {
  const errors = validateDto(Order, { items: [{ name: 'a', 'a/b~c': 1, constructor: 1 }, 5] });
  expect(errors).toEqual([
    { pointer: '/items/0/a~1b~0c', detail: 'a/b~c is not a known field' },
    { pointer: '/items/0/constructor', detail: 'constructor is not a known field' },
    { pointer: '/items/1', detail: 'must be a JSON object' },
  ]);
});

it('stops at 100 errors', () => {
  expect(validateDto(Order, { items: Array(5000).fill({}) })).toHaveLength(100);
});

it('refuses a rule that it would not enforce, as soon as the class is declared', () => {
  class Outer {
    @ValidateNested() inner!: Named;
  }
  expect(() => FastValidation()(Outer)).toThrow(/Outer.inner.*not supported/);
});

it('does not take a promise for a pass', () => {
  class Coupon {
    @ValidateBy({ name: 'known', validator: { validate: () => Promise.resolve(false) } }) code!: string;
  }
  expect(() => validateDto(Coupon, { code: 'a' })).toThrow(/Coupon.code.*asynchronous/);
});
