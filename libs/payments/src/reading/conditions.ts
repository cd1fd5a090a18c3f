import { amountProblem, canonicalAmount } from '../model/money.js';
import { PAYER_NAME } from '../model/payment-sql.js';
import { type Spellings, wordsOfQuery } from '../model/words.js';
import { parseWrittenAmount } from '../model/written-amount.js';

/** Any but ASCII and the accented letters that MySQL's default collations fold just as the index does. */
const UNUSUAL_CHARACTER = '(?-i)[^ -~À-ÅÇ-ÏÑ-ÖÙ-Ýà-åç-ïñ-öù-ý]';
/** A number as people quote it from a reference: `1042`, `#1042` or `inv 1042`. */
const QUOTED_NUMBER = /^(?:([a-z]+)[-_.:/ ]*)?(?:# ?)?(\d+)$/i;

type Column = 'payment_mode' | 'payment_ref_no' | 'order_ref' | 'currency' | 'client' | 'provider';

/** What is found by its whole value. */
export type ValueField = Column | 'amount' | 'metadata' | 'reference_number';

/** What an index can look up. SQL cannot fold a name as `words.ts` does, so `words` are also checked after the SQL. */
export type Term =
  | { field: 'name'; words: Spellings[] }
  | { field: ValueField; value: string; key?: string; orCaptured?: boolean };

/** Something that a payment must have, in two forms: for the search index, and for its row. */
export interface Condition {
  term: Term;
  /** Each `?` stands for the next of `values`. */
  sql: string;
  values: string[];
}

/** Text is compared by its column's collation, which ignores letter case. */
export function hasValue(field: Column, value: string): Condition {
  return { term: { field, value }, sql: `${field} = ?`, values: [value] };
}

/** With `orCaptured`, a payment that was captured in part also has the amount of that part. */
export function hasAmount(value: string, { orCaptured = false } = {}): Condition {
  const sql = `CAST(? AS DECIMAL(17, 4)) IN (amount${orCaptured ? ', amount_captured' : ''})`;
  return { term: { field: 'amount', value, orCaptured }, sql, values: [value] };
}

/** The reference has the quoted number, as `numbersOfReference` finds it. Undefined if the text quotes none. */
export function hasReferenceNumber(text: string): Condition | undefined {
  const [, letters, number] = QUOTED_NUMBER.exec(text) ?? [];
  if (!number) return undefined;
  const gap = '[^a-z0-9]';
  return {
    term: { field: 'reference_number', value: number },
    // LOCATE costs far less than REGEXP, and turns most rows away.
    sql: '(LOCATE(?, payment_ref_no) > 0 AND payment_ref_no REGEXP ?)',
    values: [number, `(^|${gap})${letters ? `${letters}${gap}*` : '[a-z]*'}${number}(${gap}|$)`],
  };
}

export function hasExactValue(field: Column, value: string): Condition {
  return { ...hasValue(field, value), sql: `CAST(${field} AS BINARY) = CAST(? AS BINARY)` };
}

/** The metadata column holds compact JSON, in which a key follows a brace or a comma. */
export function hasMetadata(key: string, value: string): Condition {
  const pair = `${JSON.stringify(key)}:${JSON.stringify(value)}`;
  const contains = 'LOCATE(CAST(? AS BINARY), CAST(metadata AS BINARY)) > 0';
  return {
    term: { field: 'metadata', value, key },
    sql: `(${contains} OR ${contains})`,
    values: [`{${pair}`, `,${pair}`],
  };
}

/** Under any key, and in any letter case. */
export function hasMetadataValue(value: string): Condition {
  const values = [`":${JSON.stringify(value)}`];
  return { term: { field: 'metadata', value }, sql: 'LOCATE(?, metadata) > 0', values };
}

/** Each word of the text starts a word of the payer's name. Undefined if the text has no word. */
export function hasName(text: string): Condition | undefined {
  const words = wordsOfQuery(text);
  if (words.length === 0) return undefined;
  const containsAll = words.map(() => `REPLACE(REPLACE(${PAYER_NAME}, '''', ''), '\`', '') LIKE ?`);
  const isUnusual = ['first_name', 'last_name', 'payer_name'].map(
    (name) => `LENGTH(${name}) > CHAR_LENGTH(${name}) AND ${name} REGEXP ?`,
  );
  // The second letter of `ue` may be an umlaut's, so `%mu%ller%` stands for Müller and for Mueller.
  const patterns = words.map((spellings) => `%${spellings.at(-1)!.replace(/(?<=[aou])e+|(?<=a)a+/g, '%')}%`);
  return {
    term: { field: 'name', words },
    sql: `(${containsAll.join(' AND ')} OR ${isUnusual.join(' OR ')})`,
    values: [...patterns, ...isUnusual.map(() => UNUSUAL_CHARACTER)],
  };
}

/** The canonical amounts that a text can mean, the one with a decimal point first. */
export function amountsMeantBy(text: string): string[] {
  const written = parseWrittenAmount(text.trim());
  const readings = [written?.['.'], written?.[',']].filter((each) => !amountProblem(each)) as string[];
  return [...new Set(readings.map(canonicalAmount))];
}
