/** Stands in for a card number wherever Paybelt would otherwise keep or show one. */
export const CARD_NUMBER_REMOVED = '[card number removed]';

// 13 to 19 digits, in one piece or in groups, that are not part of a longer word or token.
const CANDIDATE = /(?<![\p{L}\d_])[2-6]\d{3}(?:[\s.-]*\d){9,15}(?![\p{L}\d_])/gu;
const UUID = /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/i;

export function hasCardNumber(text: string): boolean {
  if (UUID.test(text)) return false;
  for (const [candidate] of text.normalize('NFKC').matchAll(CANDIDATE)) {
    if (startsWithCardNumber(candidate)) return true;
  }
  return false;
}

export function removeCardNumbers(text: string): string {
  if (!hasCardNumber(text)) return text;
  return text
    .normalize('NFKC')
    .replace(CANDIDATE, (candidate) => (startsWithCardNumber(candidate) ? CARD_NUMBER_REMOVED : candidate));
}

/** An expiry date or a security code may follow the number, so each group of digits is tried as its end. */
function startsWithCardNumber(candidate: string): boolean {
  let digits = '';
  for (const group of candidate.split(/\D+/)) {
    digits += group;
    if (digits.length >= 13 && passesLuhnCheck(digits)) return true;
  }
  return false;
}

function passesLuhnCheck(digits: string): boolean {
  let sum = 0;
  for (let place = 0; place < digits.length; place++) {
    const value = Number(digits[digits.length - 1 - place]) * (place % 2 === 1 ? 2 : 1);
    sum += value > 9 ? value - 9 : value;
  }
  return sum % 10 === 0;
}
