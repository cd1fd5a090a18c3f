// The search index stores what these functions give, so a change needs a migration that empties it.

const ASCII = /^[ -~]*$/;
// The accents of Latin, Greek and Cyrillic, the optional vowel points of Hebrew and Arabic, and Arabic's filler stroke.
const ACCENTS = /[\u0300-\u036f]|[\u0591-\u05bd]|[\u064b-\u065f]|\u0640/g;
const APOSTROPHES = /['’ʼʻ`´]/g;
const ONE_PLAIN_WORD = /^[a-z]+$/i;
const WORD = /[\p{L}\p{M}\p{N}]+/gu;
/** These scripts need no space between the parts of a name. */
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}]/u;
const LONGEST_UNSPACED_NAME = 40;

/** Letters that Unicode does not take apart, with what people type in their place. */
const PLAIN_LETTERS: Record<string, string> = {
  ß: 'ss',
  æ: 'ae',
  œ: 'oe',
  ø: 'o',
  ł: 'l',
  đ: 'd',
  ð: 'd',
  þ: 'th',
  ħ: 'h',
  ı: 'i',
  ς: 'σ',
  // Persian and Arabic keyboards give different characters for yeh and kaf, and a final teh marbuta is typed as heh.
  '\u06cc': '\u064a',
  '\u0649': '\u064a',
  '\u06a9': '\u0643',
  '\u0629': '\u0647',
};
const SPECIAL_LETTER = new RegExp(`[${Object.keys(PLAIN_LETTERS).join('')}]`, 'g');

/** The letters that German and the Nordic languages write as two where a keyboard lacks them. */
const TWO_LETTERS: Record<string, string> = { ä: 'ae', ö: 'oe', ü: 'ue', ø: 'oe', å: 'aa' };

/** A word that someone is looking for, in each way that it may be spelled: `schröder` is `schroder` or `schroeder`. */
export type Spellings = string[];

/** The text in lower case and without accents. */
export function fold(text: string): string {
  if (ASCII.test(text)) return text.toLowerCase();
  return text
    .normalize('NFKD')
    .toLowerCase()
    .replace(ACCENTS, '')
    .replace(SPECIAL_LETTER, (letter) => PLAIN_LETTERS[letter]);
}

/** `O'Hara` is the one word `ohara`. */
export function wordsOfQuery(text: string): Spellings[] {
  const joined = text.replace(APOSTROPHES, '');
  const written = wordsOf(inTwoLetters(joined));
  return wordsOf(joined).map((word, index) => [...new Set([word, written[index] ?? word])]);
}

/** The words by which a name is found. `O'Hara` has `ohara` and `hara`, and `Müller` has `muller` and `mueller`. */
export function wordsOfName(name: string): string[] {
  if (ONE_PLAIN_WORD.test(name)) return [name.toLowerCase()];
  const words = wordsOfQuery(`${name} ${name.replace(APOSTROPHES, ' ')}`).flat();
  return [...new Set([...words, ...unspacedEndings(name)])];
}

/** Whether each of the words starts a word of the name. */
export function nameMatches(name: string, queryWords: Spellings[]): boolean {
  const words = wordsOfName(name);
  return queryWords.every((spellings) =>
    spellings.some((start) => words.some((word) => word.startsWith(start))),
  );
}

/** The numbers by which a reference is found: `1042` in `#1042` and in `INV1042`, and both of `2025-05128`. */
export function numbersOfReference(reference: string): string[] {
  return reference.match(/\d+(?![a-z\d])(?<=(?<![a-z\d])[a-z]*\d+)/gi) ?? [];
}

function wordsOf(text: string): string[] {
  return fold(text).match(WORD) ?? [];
}

function inTwoLetters(text: string): string {
  return text
    .normalize('NFC')
    .toLowerCase()
    .replace(/[äöüøå]/g, (letter) => TWO_LETTERS[letter]);
}

/** Every ending of the name's parts joined in either order, so that `太郎 山田` is found by `山田太郎`, and the reverse. */
function unspacedEndings(name: string): string[] {
  if (!UNSPACED.test(name)) return [];
  const parts = (name.normalize('NFKC').match(WORD) ?? []).filter((word) => UNSPACED.test(word));
  return [parts, parts.toReversed()].flatMap((ordered) => {
    const characters = [...ordered.join('')].slice(0, LONGEST_UNSPACED_NAME);
    return characters.flatMap((_, start) => wordsOf(characters.slice(start).join('')));
  });
}
