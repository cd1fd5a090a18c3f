import { fold } from './words.js';

// What follows decides where a term is stored, so a change needs a migration that empties the index.
const FIRST_LETTERS = 64;
const SECOND_LETTERS = 16;
const WORD_BUCKETS = FIRST_LETTERS * SECOND_LETTERS;
const VALUE_BUCKETS = 256;
const KEY_CODES = 256;

export const ALL_BUCKETS = Array.from({ length: WORD_BUCKETS + VALUE_BUCKETS }, (_, bucket) => bucket);

/** The columns that are found by their whole value. `has_provider` stands in for the status, which changes. */
export type ValueField =
  'payment_mode' | 'payment_ref_no' | 'amount' | 'currency' | 'client' | 'has_provider';

/** Something that a payment can be found by. */
export interface Term {
  bucket: number;
  text: string;
}

/** All terms in these buckets whose text has this start. */
export interface TermLookup {
  buckets: number[];
  start: string;
}

/** Words that begin with the same two letters share a bucket, so that any beginning can be looked up. */
export function wordTerm(word: string): Term {
  const second = (word.charCodeAt(1) || 0) % SECOND_LETTERS;
  return { bucket: (word.charCodeAt(0) % FIRST_LETTERS) * SECOND_LETTERS + second, text: word };
}

/**
 * A value is kept as a number: 30 bits from its field and itself, and 8 from its key if it is metadata. Two values
 * with one code do no harm, as every match is checked against its row.
 */
export function codeOf(field: ValueField | 'metadata', value: string, key?: string): number {
  return hash(fold(value.trim()), hash(field)) * KEY_CODES + (key === undefined ? 0 : hash(key) % KEY_CODES);
}

/** Codes that are near each other share a bucket. */
export function termOfCode(code: number): Term {
  const ofValue = Math.floor(code / KEY_CODES);
  return { bucket: WORD_BUCKETS + (ofValue >> 22), text: `${ofValue}.${code - ofValue * KEY_CODES}.` };
}

/** Without a key, a metadata value is found under any key. */
export function lookUpValue(field: ValueField | 'metadata', value: string, key?: string): TermLookup {
  const { bucket, text } = termOfCode(codeOf(field, value, key));
  return { buckets: [bucket], start: key === undefined ? text.slice(0, text.indexOf('.') + 1) : text };
}

export function lookUpWord(start: string): TermLookup {
  const { bucket } = wordTerm(start);
  return { buckets: ALL_BUCKETS.slice(bucket, bucket + (start.length === 1 ? SECOND_LETTERS : 1)), start };
}

/** FNV-1a, cut to 30 bits, which V8 handles as a small integer. */
function hash(text: string, seed = 0x811c9dc5): number {
  let code = seed;
  for (let index = 0; index < text.length; index++)
    code = Math.imul(code ^ text.charCodeAt(index), 0x01000193);
  return code >>> 2;
}
