const ASCII = /^[ -~]*$/;
// These are the accents of Latin, Greek and Cyrillic, and the optional vowel points of Hebrew and Arabic.
const ACCENTS = /[\u0300-\u036f]|[\u0591-\u05bd]|[\u064b-\u065f]/g;
const APOSTROPHES = /['’ʼʻ`´]/g;
const ONE_PLAIN_WORD = /^[a-z]+$/i;
const WORD = /[\p{L}\p{M}\p{N}]+/gu;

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
};
const SPECIAL_LETTER = new RegExp(`[${Object.keys(PLAIN_LETTERS).join('')}]`, 'g');

/** The text in lower case and without accents. The search index stores the result, so a change needs a migration. */
export function fold(text: string): string {
  if (ASCII.test(text)) return text.toLowerCase();
  return text
    .normalize('NFKD')
    .toLowerCase()
    .replace(ACCENTS, '')
    .replace(SPECIAL_LETTER, (letter) => PLAIN_LETTERS[letter]);
}

/** The words that someone is looking for. `O'Hara` is the one word `ohara`. */
export function wordsOfQuery(text: string): string[] {
  return [...new Set(fold(text.replace(APOSTROPHES, '')).match(WORD))];
}

/** The words by which a name is found. `O'Hara` is found by `ohara` and by `hara`. */
export function wordsOfName(name: string): string[] {
  if (ONE_PLAIN_WORD.test(name)) return [name.toLowerCase()];
  const parts = name.replace(APOSTROPHES, ' ');
  return parts === name ? wordsOfQuery(name) : wordsOfQuery(`${name} ${parts}`);
}

/** Whether each of the words starts a word of the name. */
export function nameMatches(name: string, queryWords: string[]): boolean {
  const words = wordsOfName(name);
  return queryWords.every((start) => words.some((word) => word.startsWith(start)));
}
