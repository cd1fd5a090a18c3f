const [QUOTE, BACKSLASH, COMMA, COLON] = Buffer.from('"\\,:');
const [OPEN_OBJECT, CLOSE_OBJECT, OPEN_ARRAY, CLOSE_ARRAY] = Buffer.from('{}[]');
const STARTS_AN_OBJECT = /^\s*\{/;
const NUMBER = /^-?\d[\d.eE+-]*$/;
const LONGEST_NAME_BYTES = 100;

/**
 * The unparsed value of a field of a JSON object, or undefined. JSON.parse would change a 64-bit id, and
 * would build hundreds of megabytes from a large body only for two fields to be read.
 */
export function rawField(json: Buffer | undefined, name: string): Buffer | undefined {
  if (!json || !STARTS_AN_OBJECT.test(json.toString('utf8', 0, 256))) return undefined;
  let [depth, textStart, textEnd, valueStart] = [0, 0, 0, -1];
  for (let at = 0; at < json.length; at++) {
    const byte = json[at];
    if (byte === QUOTE) {
      textStart = at;
      for (at++; at < json.length && json[at] !== QUOTE; at++) if (json[at] === BACKSLASH) at++;
      textEnd = at + 1;
    } else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
      depth++;
    } else if (depth > 1) {
      if (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) depth--;
    } else if (byte === COLON) {
      if (spells(json, textStart, textEnd, name)) valueStart = at + 1;
    } else if (byte === COMMA || byte === CLOSE_OBJECT) {
      if (valueStart >= 0) return json.subarray(valueStart, at);
      if (byte === CLOSE_OBJECT) break;
    }
  }
  return undefined;
}

/** A field that holds a string, or a number as it is spelled. */
export function textField(json: Buffer | undefined, name: string): string | undefined {
  const raw = rawField(json, name)?.toString().trim();
  if (raw === undefined || NUMBER.test(raw)) return raw;
  return raw.startsWith('"') ? unquote(raw) : undefined;
}

function spells(json: Buffer, start: number, end: number, name: string): boolean {
  if (end - start > LONGEST_NAME_BYTES) return false;
  for (let at = start + 1; at < end - 1; at++) {
    if (json[at] === BACKSLASH) return unquote(json.toString('utf8', start, end)) === name;
    if (json[at] !== name.charCodeAt(at - start - 1)) return false;
  }
  return end - start - 2 === name.length;
}

function unquote(literal: string): string | undefined {
  try {
    return JSON.parse(literal) as string;
  } catch {
    return undefined;
  }
}
