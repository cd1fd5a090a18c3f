import { readEnvFile } from './env-file.js';
import { PaybeltError } from './errors.js';
import { asFlag, asInteger, asList } from './settings/parsers.js';

export * from './settings/client-settings.js';
export * from './settings/parsers.js';
export { Setting, SettingGroup } from './settings/setting.decorator.js';

export type Environment = Record<string, string | undefined>;

interface IntegerRule {
  default?: number;
  min?: number;
  max?: number;
}

/** Stops the start. Its message is printed, so it must not quote a secret. */
export class SettingError extends PaybeltError {
  constructor(setting: string, problem: string) {
    super(problem.startsWith(setting) ? problem : `${setting}: ${problem}`);
  }
}

/** The settings as text. The apps read them through settings classes, and the command line directly. */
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
    return this.parse(name, asList) ?? [];
  }

  flag(name: string): boolean {
    return this.parse(name, asFlag) ?? false;
  }

  integer(name: string, rule: IntegerRule & { default: number }): number;
  integer(name: string, rule?: IntegerRule): number | undefined;
  integer(name: string, rule: IntegerRule = {}): number | undefined {
    return this.parse(name, asInteger(rule)) ?? rule.default;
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
