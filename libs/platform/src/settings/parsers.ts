/** Turns a setting's text into its value. The message of what it throws is shown under the setting's name. */
export type SettingParser<Value = unknown> = (text: string) => Value;

// Most numbers end up in a timer, which takes nothing larger.
const LARGEST_INTEGER = 2 ** 31 - 1;

export function asInteger({ min = 1, max = LARGEST_INTEGER } = {}): SettingParser<number> {
  return (text) => {
    const value = Number(text);
    if (/^-?\d+$/.test(text) && value >= min && value <= max) return value;
    throw new Error(`must be a whole number from ${min} to ${max}`);
  };
}

export function asFlag(text: string): boolean {
  if (/^(true|1|yes|on)$/i.test(text)) return true;
  if (/^(false|0|no|off)$/i.test(text)) return false;
  throw new Error('must be true or false');
}

/** Comma-separated items. */
export function asList(text: string): string[] {
  return text
    .split(',')
    .map((item) => item.trim())
    .filter(Boolean);
}

/** One of the choices, in any letter case. */
export function asOneOf<Choice extends string>(choices: readonly Choice[]): SettingParser<Choice> {
  return (text) => {
    const choice = choices.find((each) => each === text.toLowerCase());
    if (choice === undefined) throw new Error(`must be one of ${choices.join(', ')}`);
    return choice;
  };
}

export function asHttpUrl(text: string): string {
  if (!/^https?:\/\//i.test(text) || !URL.canParse(text)) throw new Error('must be an http(s) URL');
  return text;
}
