import { writeDigits } from './row-set.js';
import { fold } from '../../model/words.js';

// What follows decides where a term is stored, so a change needs a migration that empties the index.
const FIRST_LETTERS = 64;
const SECOND_LETTERS = 16;
const THIRD_LETTERS = 4;
const FIRST_INITIAL_BUCKET = FIRST_LETTERS * SECOND_LETTERS * THIRD_LETTERS;
const FIRST_VALUE_BUCKET = FIRST_INITIAL_BUCKET + FIRST_LETTERS;
const VALUE_BUCKETS = 256;
/** Of the 30 bits of a value's hash, eight choose its bucket and these stand in its term. */
const TERM_BITS = 22;
const KEY_CODES = 256;

export const ALL_BUCKETS = Array.from({ length: FIRST_VALUE_BUCKET + VALUE_BUCKETS }, (_, bucket) => bucket);

/** The columns that are found by their whole value. `has_provider` stands in for the status, which changes. */
export type ValueField =
  'payment_mode' | 'payment_ref_no' | 'amount' | 'currency' | 'client' | 'has_provider';

const SEEDS: Record<ValueField | 'metadata', number> = {
  payment_mode: hash('payment_mode'),
  payment_ref_no: hash('payment_ref_no'),
  amount: hash('amount'),
  currency: hash('currency'),
  client: hash('client'),
  has_provider: hash('has_provider'),
  metadata: hash('metadata'),
};

/** All terms in these buckets whose text has this start. */
export interface TermLookup {
  buckets: number[];
  start: string;
}

/**
 * Words that begin with the same three letters share a bucket, so that any beginning can be looked up. A single
 * letter stands for all words that begin with it, and has a bucket apart.
 */
export function bucketOfWord(word: string): number {
  const first = word.charCodeAt(0) % FIRST_LETTERS;
  if (word.length === 1) return FIRST_INITIAL_BUCKET + first;
  const firstTwo = first * SECOND_LETTERS + (word.charCodeAt(1) % SECOND_LETTERS);
  return firstTwo * THIRD_LETTERS + ((word.charCodeAt(2) || 0) % THIRD_LETTERS);
}

export function lookUpWord(start: string): TermLookup {
  const bucket = bucketOfWord(start);
  return { buckets: ALL_BUCKETS.slice(bucket, bucket + (start.length === 2 ? THIRD_LETTERS : 1)), start };
}

/**
 * A value is kept as a number: 30 bits from its field and itself, and 8 from its key if it is metadata. Two values
 * with one code do no harm, as every match is checked against its row.
 */
export function codeOf(field: ValueField | 'metadata', value: string, key?: string): number {
  const ofKey = key === undefined ? 0 : 1 + (hash(key) % (KEY_CODES - 1));
  return hash(fold(value.trim()), SEEDS[field]) * KEY_CODES + ofKey;
}

/** Codes that are near each other share a bucket. */
export function bucketOfCode(code: number): number {
  return FIRST_VALUE_BUCKET + ((code / KEY_CODES) >> TERM_BITS);
}

/** Writes the term of a code, and returns where it ends. */
export function writeCode(target: Buffer, at: number, code: number): number {
  const end = writeDigits(target, at, (code / KEY_CODES) & (2 ** TERM_BITS - 1), 5);
  const ofKey = code & (KEY_CODES - 1);
  return ofKey === 0 ? end : writeDigits(target, end, ofKey, 2);
}

/** Without a key, a metadata value is found under any key. */
export function lookUpValue(field: ValueField | 'metadata', value: string, key?: string): TermLookup {
  const code = codeOf(field, value, key);
  const term = Buffer.alloc(8);
  return { buckets: [bucketOfCode(code)], start: term.toString('latin1', 0, writeCode(term, 0, code)) };
}

/** FNV-1a, cut to 30 bits, which V8 handles as a small integer. */
function hash(text: string, seed = 0x811c9dc5): number {
  let code = seed;
  for (let index = 0; index < text.length; index++)
    code = Math.imul(code ^ text.charCodeAt(index), 0x01000193);
  return code >>> 2;
}
