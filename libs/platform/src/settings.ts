import { readEnvFile } from './env-file.js';

export type Environment = Record<string, string | undefined>;

interface IntegerRule {
  default?: number;
  min?: number;
  max?: number;
}

// Most numbers here end up in a timer, which takes no more.
const LARGEST_INTEGER = 2 ** 31 - 1;

/** Stops the start. Its message is printed, so it must not quote a secret. */
export class SettingError extends Error {
  override name = 'SettingError';

  constructor(setting: string, problem: string) {
    super(problem.startsWith(setting) ? problem : `${setting}: ${problem}`);
  }
}

/** Each part of the program reads its own settings from here, once, while it is being constructed. */
export class Settings {
  constructor(readonly env: Environment) {}

  /** An empty value counts as absent, which is how Compose passes an unset variable. */
  text(name: string): string | undefined {
    return this.env[name]?.trim() || undefined;
  }

  required(name: string): string {
    const text = this.text(name);
    if (text === undefined) throw new SettingError(name, 'must be set');
    return text;
  }

  list(name: string): string[] {
    return (this.text(name) ?? '')
      .split(',')
      .map((item) => item.trim())
      .filter(Boolean);
  }

  flag(name: string): boolean {
    const text = this.text(name) ?? 'false';
    if (/^(true|1|yes|on)$/i.test(text)) return true;
    if (/^(false|0|no|off)$/i.test(text)) return false;
    throw new SettingError(name, 'must be true or false');
  }

  integer(name: string, rule: IntegerRule & { default: number }): number;
  integer(name: string, rule?: IntegerRule): number | undefined;
  integer(name: string, rule: IntegerRule = {}): number | undefined {
    const { min = 1, max = LARGEST_INTEGER } = rule;
    const text = this.text(name);
    if (text === undefined) return rule.default;
    const value = Number(text);
    if (/^-?\d+$/.test(text) && value >= min && value <= max) return value;
    throw new SettingError(name, `must be a whole number from ${min} to ${max}`);
  }

  /** The message of whatever `read` throws is shown under the setting's name. */
  parse<Value>(name: string, read: (text: string) => Value): Value | undefined {
    const text = this.text(name);
    try {
      return text === undefined ? undefined : read(text);
    } catch (error) {
      throw new SettingError(name, (error as Error).message);
    }
  }

  namesWithPrefix(prefix: string): string[] {
    return Object.keys(this.env)
      .filter((name) => name.startsWith(prefix) && this.text(name) !== undefined)
      .sort();
  }
}

/** The environment, over the `.env` file of the working directory. */
export function loadSettings(file = '.env'): Settings {
  return new Settings({ ...readEnvFile(file), ...process.env });
}
