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
