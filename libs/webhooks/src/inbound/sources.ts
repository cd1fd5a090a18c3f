import { type Environment, SettingError } from '#platform/settings';
import { keyOf, type SourceConfig, type SourceOptions, type WebhookScheme } from '../schemes/scheme.js';
import { schemesByName } from '../schemes/schemes.js';

export const SOURCE_PREFIX = 'WEBHOOK_SOURCE_';
export const OPTIONS_PREFIX = 'WEBHOOK_OPTIONS_';
export const SECRET_PREFIX = 'WEBHOOK_SECRET_';
export const OLD_SECRET_PREFIX = 'WEBHOOK_OLD_SECRET_';
const PREFIXES = [SOURCE_PREFIX, OPTIONS_PREFIX, SECRET_PREFIX, OLD_SECRET_PREFIX];

export interface Source extends SourceConfig {
  name: string;
  scheme: WebhookScheme;
  secrets: string[];
}

/** A setting's name cannot hold the hyphen that people write in a URL. */
export function sourceName(text: string): string {
  return text.toLowerCase().replaceAll('-', '_');
}

/** Does not parse the settings, so it also works where an application's own schemes are unknown. */
export function hasSources(env: Environment): boolean {
  return settingsByName(env, SOURCE_PREFIX).size > 0;
}

export function readSources(env: Environment, ownSchemes?: readonly WebhookScheme[]): Map<string, Source> {
  const schemes = schemesByName(ownSchemes);
  const [sources, options, secrets, oldSecrets] = PREFIXES.map((prefix) => settingsByName(env, prefix));
  for (const [name, setting] of options) {
    if (!sources.has(name))
      throw new SettingError(setting, `${SOURCE_PREFIX}${name.toUpperCase()} is not set`);
  }
  const parsed = [...sources].map(([name, setting]): [string, Source] => {
    const [scheme, inline] = underSetting(setting, () => parseSource(name, env[setting]!, schemes));
    const [current, old] = [secrets.get(name), oldSecrets.get(name)];
    if (old && !current) throw new SettingError(old, `${SECRET_PREFIX}${name.toUpperCase()} is not set`);
    if (current && inline)
      throw new SettingError(setting, `it must hold only the scheme, since ${current} is set`);
    const given = current
      ? (old ? [current, old] : [current]).map((each) => ({ setting: each, secret: env[each]! }))
      : underSetting(setting, () => inlineSecrets(name, scheme, inline)).map((secret) => ({
          setting,
          secret,
        }));
    const keys = given.map((each) => underSetting(each.setting, () => checkedKey(scheme, each.secret)));

    const optionsSetting = options.get(name) ?? OPTIONS_PREFIX + name.toUpperCase();
    const values = underSetting(optionsSetting, () => parseOptions(env[optionsSetting] ?? '', scheme));
    return [name, { name, scheme, secrets: given.map(({ secret }) => secret), keys, options: values }];
  });
  return new Map(parsed);
}

/** Reads one source alone, since the others may have schemes that only their application knows. */
export function readSource(env: Environment, name: string): Source | undefined {
  const own = PREFIXES.flatMap((prefix) => settingsByName(env, prefix).get(sourceName(name)) ?? []);
  return readSources(Object.fromEntries(own.map((setting) => [setting, env[setting]]))).get(sourceName(name));
}

/** The names of the settings that start with `prefix`, by the source that each is for. */
function settingsByName(env: Environment, prefix: string): Map<string, string> {
  const settings = new Map<string, string>();
  for (const [setting, value] of Object.entries(env)) {
    if (!setting.startsWith(prefix) || !value?.trim()) continue;
    const name = sourceName(setting.slice(prefix.length));
    if (settings.has(name)) throw new SettingError(setting, 'another setting names the same source');
    settings.set(name, setting);
  }
  return settings;
}

function underSetting<Value>(setting: string, read: () => Value): Value {
  try {
    return read();
  } catch (error) {
    throw new SettingError(setting, (error as Error).message);
  }
}

/** The scheme, and the text after its colon. */
function parseSource(
  name: string,
  value: string,
  schemes: Map<string, WebhookScheme>,
): [WebhookScheme, string] {
  if (!/^\w{1,64}$/.test(name)) throw new Error('its name must be 1 to 64 letters, digits or underscores');
  const [schemeName, ...rest] = value.split(':');
  const scheme = schemes.get(schemeName.trim().toLowerCase());
  if (!scheme) throw new Error(`it must start with one of the schemes ${[...schemes.keys()].join(', ')}`);
  return [scheme, rest.join(':').trim()];
}

function inlineSecrets(name: string, scheme: WebhookScheme, text: string): string[] {
  const [current, old] = [SECRET_PREFIX, OLD_SECRET_PREFIX].map((prefix) => prefix + name.toUpperCase());
  // If the comma were a part of the secret, splitting there would let anyone sign with a short piece of it.
  if (text.includes(',') && !scheme.commaFreeSecrets) {
    throw new Error(
      `its comma may be a part of the secret, or stand between two. Leave only "${scheme.name}" here, and put the secret in ${current} and an older one in ${old}`,
    );
  }
  const secrets = commaSeparated(text);
  if (secrets.length > 2) throw new Error('it may have two secrets at most: the current and an older one');
  if (secrets.length === 0 && scheme.name !== 'none') throw new Error(`it needs a secret: set ${current}`);
  return secrets;
}

function checkedKey(scheme: WebhookScheme, secret: string): Buffer {
  if (scheme.name === 'none') throw new Error('the scheme none checks no secret');
  return keyOf(scheme, secret);
}

function parseOptions(text: string, scheme: WebhookScheme): SourceOptions {
  const rules = new Map(Object.entries(scheme.options ?? {}));
  const options: Record<string, string> = {};
  for (const pair of commaSeparated(text)) {
    const [, given = '', value] = /^([\w-]+)\s*=\s*(.+)$/.exec(pair) ?? [];
    const name = sourceName(given);
    const rule = rules.get(name);
    if (!rule) {
      const known = [...rules.keys()].map((option) => `${option}=…`).join(', ') || 'no options';
      throw new Error(`the scheme ${scheme.name} takes ${known}${name ? `, and not ${name}` : ''}`);
    }
    // Documentation spells a hash as SHA-256 as often as sha256.
    options[name] = rule.choices ? value.toLowerCase().replaceAll('-', '') : value;
    if (rule.choices && !rule.choices.includes(options[name])) {
      throw new Error(`${name} must be one of ${rule.choices.join(', ')}`);
    }
  }
  for (const [name, { required }] of rules) {
    if (required && !options[name]) throw new Error(`the scheme ${scheme.name} needs ${name}=…`);
  }
  scheme.checkOptions?.(options);
  return options;
}

function commaSeparated(text: string): string[] {
  return text
    .split(',')
    .map((item) => item.trim())
    .filter(Boolean);
}
