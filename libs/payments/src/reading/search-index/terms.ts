import { writeDigits } from './row-set.js';
import type { Term, ValueField } from '../conditions.js';
import { fold, type Spellings } from '../../model/words.js';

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

/** More words than this hardly narrow a look-up, and all of them are checked against the row anyway. */
const MOST_WORDS_LOOKED_UP = 4;

/** `has_provider` stands in for the status, which changes. */
type Field = ValueField | 'has_provider';

const SEEDS: Partial<Record<Field, number>> = {};

/** All terms in these buckets whose text has one of these starts. */
export interface TermLookup {
  buckets: number[];
  starts: string[];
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

/** A payment with the term is found by each of these. The rarest comes first. */
export function lookUpsOf(term: Term): TermLookup[] {
  if (term.field !== 'name') return [lookUpValue(term.field, term.value, term.key)];
  // Few names have a digit or a given long beginning.
  const rarity = ([word]: Spellings): number => (/\d/.test(word) ? 1000 : word.length);
  return term.words
    .toSorted((a, b) => rarity(b) - rarity(a))
    .slice(0, MOST_WORDS_LOOKED_UP)
    .map((starts) => ({ buckets: starts.flatMap(bucketsOfStart), starts }));
}

function bucketsOfStart(start: string): number[] {
  const bucket = bucketOfWord(start);
  return ALL_BUCKETS.slice(bucket, bucket + (start.length === 2 ? THIRD_LETTERS : 1));
}

/**
 * A value is kept as a number: 30 bits from its field and itself, and 8 from its key if it is metadata. Two values
 * with one code do no harm, as every match is checked against its row.
 */
export function codeOf(field: Field, value: string, key?: string): number {
  const ofKey = key === undefined ? 0 : 1 + (hash(key) % (KEY_CODES - 1));
  return hash(fold(value.trim()), (SEEDS[field] ??= hash(field))) * KEY_CODES + ofKey;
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
export function lookUpValue(field: Field, value: string, key?: string): TermLookup {
  const code = codeOf(field, value, key);
  const term = Buffer.alloc(8);
  return { buckets: [bucketOfCode(code)], starts: [term.toString('latin1', 0, writeCode(term, 0, code))] };
}

/** FNV-1a, cut to 30 bits, which V8 handles as a small integer. */
function hash(text: string, seed = 0x811c9dc5): number {
  let code = seed;
  for (let index = 0; index < text.length; index++)
    code = Math.imul(code ^ text.charCodeAt(index), 0x01000193);
  return code >>> 2;
}
