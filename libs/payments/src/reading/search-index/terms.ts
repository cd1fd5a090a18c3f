import { fold } from './words.js';

// What follows decides where a term is stored, so a change needs a migration that empties the index.
const FIRST_LETTERS = 64;
const SECOND_LETTERS = 16;
const WORD_BUCKETS = FIRST_LETTERS * SECOND_LETTERS;
const VALUE_BUCKETS = 256;

export const ALL_BUCKETS = Array.from({ length: WORD_BUCKETS + VALUE_BUCKETS }, (_, bucket) => bucket);

/** The columns that are found by their whole value. `has_provider` stands in for the status, which changes. */
export const VALUE_FIELDS = [
  'payment_mode',
  'payment_ref_no',
  'amount',
  'currency',
  'client',
  'has_provider',
] as const;
export type ValueField = (typeof VALUE_FIELDS)[number];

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

/** A value is kept as a hash. Two values with one hash do no harm, as every match is checked against its row. */
export function valueTerm(field: ValueField | 'metadata', value: string): Term {
  const code = hash(fold(value.trim()), hash(field));
  return { bucket: WORD_BUCKETS + (code % VALUE_BUCKETS), text: `${code}.` };
}

export function metadataTerm(key: string, value: string): Term {
  const { bucket, text } = valueTerm('metadata', value);
  return { bucket, text: `${text}${hash(key) % 1000}.` };
}

export function lookUp({ bucket, text }: Term): TermLookup {
  return { buckets: [bucket], start: text };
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
