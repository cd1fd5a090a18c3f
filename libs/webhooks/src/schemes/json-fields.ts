const QUOTE = 0x22;
const COMMA = 0x2c;
const COLON = 0x3a;
const OPEN_ARRAY = 0x5b;
const BACKSLASH = 0x5c;
const CLOSE_ARRAY = 0x5d;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;
const STARTS_AN_OBJECT = /^\s*\{/;
const STARTS_AN_ARRAY = /^\s*\[/;
const NUMBER = /^-?\d[\d.eE+-]*$/;
const LONGEST_NAME_BYTES = 100;
const END_BYTES = 512;

/**
 * The unparsed value of a field of a JSON object, or undefined. JSON.parse would change a 64-bit id, and
 * would build hundreds of megabytes from a large body only for two fields to be read.
 */
export function rawField(json: Buffer | undefined, name: string): Buffer | undefined {
  if (!json) return undefined;
  if (json[0] !== OPEN_OBJECT && !STARTS_AN_OBJECT.test(json.toString('utf8', 0, 256))) return undefined;
  if (json.length <= 2 * END_BYTES) return searchForwards(json, name);
  // Senders put the id and the type before or after their data, so the ends of a large body are tried first.
  return (
    searchForwards(json.subarray(0, END_BYTES), name) ?? searchEnd(json, name) ?? searchForwards(json, name)
  );
}

function searchEnd(json: Buffer, name: string): Buffer | undefined {
  let [depth, valueStart, valueEnd] = [0, -1, -1];
  for (let at = json.length - 1; at > json.length - END_BYTES; at--) {
    const byte = json[at];
    if (byte === QUOTE) {
      const end = at + 1;
      do at--;
      while (at > json.length - END_BYTES && (json[at] !== QUOTE || json[at - 1] === BACKSLASH));
      if (valueStart >= 0 && json[at] === QUOTE && spells(json, at, end, name))
        return json.subarray(valueStart, valueEnd);
    } else if (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) {
      if (depth++ === 0) valueEnd = at;
    } else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
      depth--;
    } else if (depth === 1 && byte === COLON) {
      valueStart = at + 1;
    } else if (depth === 1 && byte === COMMA) {
      [valueStart, valueEnd] = [-1, at];
    }
  }
  return undefined;
}

function searchForwards(json: Buffer, name: string): Buffer | undefined {
  const { length } = json;
  let [depth, textStart, textEnd, valueStart] = [0, 0, 0, -1];
  for (let at = 0; at < length; at++) {
    const byte = json[at];
    if (byte < QUOTE) continue;
    if (byte === QUOTE) {
      textStart = at;
      while (++at < length) {
        const inner = json[at];
        if (inner === QUOTE) break;
        if (inner === BACKSLASH) at++;
      }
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

/** The unparsed item at this place of a JSON array, or undefined. */
function rawItem(json: Buffer | undefined, place: number): Buffer | undefined {
  if (!json || !STARTS_AN_ARRAY.test(json.toString('utf8', 0, 256))) return undefined;
  let [depth, start, passed] = [0, 0, 0];
  for (let at = 0; at < json.length; at++) {
    const byte = json[at];
    if (byte === QUOTE) {
      while (++at < json.length && json[at] !== QUOTE) if (json[at] === BACKSLASH) at++;
    } else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
      if (depth++ === 0) start = at + 1;
    } else if (depth > 1) {
      if (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) depth--;
    } else if (byte === COMMA || byte === CLOSE_ARRAY) {
      if (passed++ === place) return json.subarray(start, at);
      if (byte === CLOSE_ARRAY) break;
      start = at + 1;
    }
  }
  return undefined;
}

/** A field that holds a string, or a number as it is spelled. */
export function textField(json: Buffer | undefined, name: string): string | undefined {
  return asText(rawField(json, name));
}

/** The same for a nested value. A step of digits is a place in an array, or else the name of a field. */
export function textAt(json: Buffer, path: string[]): string | undefined {
  const step = (value: Buffer | undefined, name: string): Buffer | undefined =>
    (/^\d+$/.test(name) ? rawItem(value, Number(name)) : undefined) ?? rawField(value, name);
  return asText(path.reduce(step, json));
}

/** The steps of a path that is written as `events.0.id`, `events[0].id` or `$.events[0].id`. */
export function pathOf(text: string): string[] {
  return text
    .replace(/^\$(?=[.[])/, '')
    .split(/[.[\]]/)
    .filter(Boolean);
}

function asText(value: Buffer | undefined): string | undefined {
  const raw = value?.toString().trim();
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
  if (!literal.includes('\\')) return literal.slice(1, -1);
  try {
    return JSON.parse(literal) as string;
  } catch {
    return undefined;
  }
}
