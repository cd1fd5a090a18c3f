import { SettingError } from '#platform/settings';
import { asSchemeName, SCHEME_NAMES, type SchemeName, SCHEMES } from '../schemes/schemes.js';

const PREFIX = 'WEBHOOK_SOURCE_';

export interface Source {
  name: string;
  scheme: SchemeName;
  secrets: string[];
  keys: Buffer[];
}

/** A setting's name cannot hold the hyphen that people write in a URL. */
export function sourceName(text: string): string {
  return text.toLowerCase().replaceAll('-', '_');
}

export function readSources(env: Record<string, string | undefined>): Map<string, Source> {
  const sources = new Map<string, Source>();
  for (const [setting, value] of Object.entries(env)) {
    if (!setting.startsWith(PREFIX) || !value?.trim()) continue;
    try {
      const source = parseSource(sourceName(setting.slice(PREFIX.length)), value);
      if (sources.has(source.name)) throw new Error('another setting names the same source');
      sources.set(source.name, source);
    } catch (error) {
      throw new SettingError(setting, (error as Error).message);
    }
  }
  return sources;
}

function parseSource(name: string, value: string): Source {
  if (!/^\w{1,64}$/.test(name)) throw new Error('its name must be 1 to 64 letters, digits or underscores');
  const [schemeText, ...rest] = value.split(':');
  const scheme = asSchemeName(schemeText);
  if (!scheme)
    throw new Error(`it must be scheme:secret, with one of the schemes ${SCHEME_NAMES.join(', ')}`);
  const secrets = rest
    .join(':')
    .split(',')
    .map((secret) => secret.trim())
    .filter(Boolean);
  if (scheme === 'none' && secrets.length > 0) throw new Error('the scheme none checks no secret');
  if (scheme !== 'none' && (secrets.length < 1 || secrets.length > 2)) {
    throw new Error(`it must be ${scheme}:secret or ${scheme}:secret,older secret`);
  }
  return { name, scheme, secrets, keys: secrets.map(SCHEMES[scheme].key) };
}
