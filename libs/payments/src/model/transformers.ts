import type { ValueTransformer } from 'typeorm';
import type { SqlTransformer } from '#platform';
import { idDigits, idFromBytes, idToBytes } from './payment-id.js';

export const AS_PAYMENT_ID: SqlTransformer<string> = {
  to: (id?: string | null) => (id == null ? id : idToBytes(id)),
  from: (bytes: Buffer | null) => bytes && idFromBytes(bytes),
  toSql: (id) => `x'${idDigits(id)}'`,
};

/** For a binary column that holds text, so that it is compared byte by byte. */
export const AS_TEXT: ValueTransformer = {
  to: (text: string | null) => text,
  from: (bytes: Buffer | null) => bytes?.toString() ?? null,
};

/** TypeORM's `simple-json` is always a TEXT column, and MySQL's own JSON type reorders keys. */
export const AS_JSON: ValueTransformer = {
  to: (value: unknown) => (value == null ? value : JSON.stringify(value)),
  from: (text: string | null): unknown => (text === null ? null : JSON.parse(text)),
};

export const AS_HEX: SqlTransformer<string> = {
  to: (digits: string) => Buffer.from(digits, 'hex'),
  from: (bytes: Buffer) => bytes.toString('hex'),
  toSql: (digits) => `x'${digits}'`,
};

/** MySQL gives a boolean as a number, and `hydrate` converts only the columns that have a transformer. */
export const AS_BOOLEAN: ValueTransformer = {
  to: (value: boolean | null) => value,
  from: (value: number | boolean | null) => (value === null ? null : Boolean(value)),
};
