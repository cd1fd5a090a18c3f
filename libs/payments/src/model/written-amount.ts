export type DecimalMark = '.' | ',';

/** An amount as a person or a spreadsheet wrote it. */
export interface WrittenAmount {
  /** The plain decimal that it means under each decimal mark, if it can be read that way. */
  '.'?: string;
  ','?: string;
  /** The currency's sign or code, if it has one. */
  currencySign?: string;
}

const PLAIN = /^\d+(?:\.\d\d?|\.\d{4})?$/;
const SIGN = String.raw`(?:\p{L}{0,3}\p{Sc}|\p{L}{1,4}\.?)`;
const WITH_SIGNS = new RegExp(
  String.raw`^(?<before>[-+−(]?)\s*(?<left>${SIGN})?\s*(?<inner>[-−(]?)\s*(?<number>[.,]?\d(?:[\d.,'’\s]*\d)?)` +
    String.raw`(?:[.,][-–]{1,2})?\s*(?<right>${SIGN})?\s*(?<after>[-)]?)$`,
  'u',
);

/** Thousands come in groups of three digits, or in India of two before the last three. */
function numberPattern(decimal: string, thousands: string): RegExp {
  const grouped = String.raw`[1-9]\d{0,2}([${thousands}'’\s])(?:(?:\d{3}\2)*|(?:\d\d\2)+)\d{3}`;
  return new RegExp(String.raw`^(\d*|${grouped})(?:[${decimal}](\d+))?$`);
}

const NUMBERS = { '.': numberPattern('.', ','), ',': numberPattern(',', '.') };

/** Undefined if the text is no amount under either mark. `1,250` has two readings, and `1.234,50 €` has one. */
export function parseWrittenAmount(text: string): WrittenAmount | undefined {
  if (PLAIN.test(text)) return { '.': text, ',': text.includes('.') ? undefined : text };
  const parts = text.length < 50 ? WITH_SIGNS.exec(text)?.groups : undefined;
  if (!parts || (parts.left && parts.right)) return undefined;
  const minus = /[-−(]/.test(parts.before + parts.inner + parts.after) ? '-' : '';
  const read = (mark: DecimalMark): string | undefined => {
    const [, whole, , fraction] = NUMBERS[mark].exec(parts.number) ?? [];
    if (whole === undefined) return undefined;
    return `${minus}${whole.replace(/\D/g, '') || 0}${fraction ? `.${fraction}` : ''}`;
  };
  const amount = { '.': read('.'), ',': read(','), currencySign: parts.left ?? parts.right };
  return (amount['.'] ?? amount[',']) ? amount : undefined;
}
