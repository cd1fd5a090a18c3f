import { amountProblem, canonicalAmount } from '../model/money.js';
import { lookUpValue, lookUpWord, type TermLookup, type ValueField } from './search-index/terms.js';
import { wordsOfQuery } from '../model/words.js';
import { parseWrittenAmount } from '../model/written-amount.js';

const FULL_NAME = `CONCAT_WS(' ', first_name, last_name)`;
/** Any but ASCII and the accented letters that MySQL's default collations fold just as the index does. */
const UNUSUAL_CHARACTER = '(?-i)[^ -~À-ÅÇ-ÏÑ-ÖÙ-Ýà-åç-ïñ-öù-ý]';
/** More words than this hardly narrow a look-up, and all of them are checked against the row anyway. */
const MOST_WORDS_LOOKED_UP = 4;

/** Something that a payment must have, in two forms: for the search index, and for its row. */
export interface Condition {
  terms: TermLookup[];
  /** Each `?` stands for the next of `values`. */
  sql: string;
  values: string[];
  /** SQL cannot fold a name as the index does, so it lets too much through, and these words are checked afterwards. */
  nameWords?: string[];
}

/** Text is compared by its column's collation, which ignores letter case. */
export function hasValue(field: Exclude<ValueField, 'has_provider'>, value: string): Condition {
  const sql = field === 'amount' ? 'amount = CAST(? AS DECIMAL(17, 4))' : `${field} = ?`;
  return { terms: [lookUpValue(field, value)], sql, values: [value] };
}

export function hasExactReference(reference: string): Condition {
  return {
    ...hasValue('payment_ref_no', reference),
    sql: 'CAST(payment_ref_no AS BINARY) = CAST(? AS BINARY)',
  };
}

/** The metadata column holds compact JSON, in which a key follows a brace or a comma. */
export function hasMetadata(key: string, value: string): Condition {
  const pair = `${JSON.stringify(key)}:${JSON.stringify(value)}`;
  const contains = 'LOCATE(CAST(? AS BINARY), CAST(metadata AS BINARY)) > 0';
  return {
    terms: [lookUpValue('metadata', value, key)],
    sql: `(${contains} OR ${contains})`,
    values: [`{${pair}`, `,${pair}`],
  };
}

/** Under any key, and in any letter case. */
export function hasMetadataValue(value: string): Condition {
  const values = [`":${JSON.stringify(value)}`];
  return { terms: [lookUpValue('metadata', value)], sql: 'LOCATE(?, metadata) > 0', values };
}

/** Each word of the text starts a word of the payer's name. Undefined if the text has no word. */
export function hasName(text: string): Condition | undefined {
  // The rarest word should be looked up first, and few names have a digit or a given long beginning.
  const rarity = (word: string): number => (/\d/.test(word) ? 1000 : word.length);
  const nameWords = wordsOfQuery(text).sort((a, b) => rarity(b) - rarity(a));
  if (nameWords.length === 0) return undefined;
  const containsAll = nameWords.map(() => `REPLACE(REPLACE(${FULL_NAME}, '''', ''), '\`', '') LIKE ?`);
  const isUnusual = ['first_name', 'last_name'].map(
    (name) => `LENGTH(${name}) > CHAR_LENGTH(${name}) AND ${name} REGEXP ?`,
  );
  return {
    terms: nameWords.slice(0, MOST_WORDS_LOOKED_UP).map(lookUpWord),
    sql: `(${containsAll.join(' AND ')} OR ${isUnusual.join(' OR ')})`,
    values: [...nameWords.map((word) => `%${word}%`), UNUSUAL_CHARACTER, UNUSUAL_CHARACTER],
    nameWords,
  };
}

/** The canonical amounts that a text can mean, the one with a decimal point first. */
export function amountsMeantBy(text: string): string[] {
  const written = parseWrittenAmount(text.trim());
  const readings = [written?.['.'], written?.[',']].filter((each) => !amountProblem(each)) as string[];
  return [...new Set(readings.map(canonicalAmount))];
}
