import 'reflect-metadata';
import type { Paramtype, Type } from '@nestjs/common';
import { Transform, Type as TransformTo } from 'class-transformer';
import { IsInt, IsObject, IsOptional, IsString, ValidateBy, ValidateNested } from 'class-validator';
import { DtoPipe } from './dto.pipe.js';
import { parseJson } from './parse-json.js';
import { Satisfies } from './satisfies.js';

class Line {
  @IsString() name!: string;
}

class Order {
  @IsOptional() @IsInt() count?: number;
  @IsOptional() @Transform(({ value }) => value.toUpperCase()) @IsString() code?: string;
  @IsOptional() @ValidateNested() @TransformTo(() => Line) lines?: Line[];
  @IsOptional() @IsObject() metadata?: Record<string, string>;
  @IsOptional() @Satisfies(() => undefined) amount?: unknown;
  @IsOptional()
  @ValidateBy({ name: 'known', validator: { validate: async () => false, defaultMessage: () => 'unknown' } })
  coupon?: string;
}

const run = async (value: unknown, type: Paramtype = 'body', metatype: Type = Order): Promise<any> =>
  new DtoPipe().transform(value, { type, metatype });

it('transforms a body into its class', async () => {
  const order = await run({ code: 'a', lines: [{ name: 'tea' }] });
  expect([order.code, order.lines[0] instanceof Line]).toEqual(['A', true]);
});

it('keeps every digit of a long number', async () => {
  expect(String((await run(parseJson('{"amount": 1234567890123.4567}'))).amount)).toBe('1234567890123.4567');
});

it('reads a query as a form sends it', async () => {
  const query = { count: '12', code: '', 'metadata[a]': '1', 'metadata[b c]': '2' };
  expect({ ...(await run(query, 'query')) }).toEqual({ count: 12, metadata: { a: '1', 'b c': '2' } });
});

it.each([
  ['[]', '', 'must be a JSON object'],
  ['{"count": "12"}', '/count', 'count must be an integer number'],
  ['{"a/b": 1}', '/a~1b', 'a/b is not a known field'],
  ['{"lines": [{}]}', '/lines/0/name', 'name is required'],
  ['{"lines": [5]}', '/lines/0', 'must be a JSON object'],
  ['{"coupon": "a"}', '/coupon', 'unknown'],
  [
    '{"metadata": {"constructor": "a"}}',
    '/metadata/constructor',
    'constructor cannot be the name of a field',
  ],
  ['{"__proto__": {}}', '/__proto__', '__proto__ cannot be the name of a field'],
])('refuses %s', async (json, pointer, detail) => {
  await expect(run(JSON.parse(json))).rejects.toMatchObject({
    name: 'InvalidInputError',
    errors: [{ pointer, detail }],
  });
});

it('refuses an object with more fields than can be transformed quickly', async () => {
  const metadata = Object.fromEntries(Array.from({ length: 200_000 }, (_, n) => [`key${n}`, '']));
  await expect(run({ metadata })).rejects.toMatchObject({
    errors: [{ pointer: '/metadata', detail: 'must have at most 500 fields' }],
  });
});
