import { hash } from 'node:crypto';
import { SettingError, type Settings } from '#platform';

export interface Caller {
  /** Safe to show and to store: the start of the key's SHA-256. */
  name: string;
  isAdmin: boolean;
}

const MIN_KEY_LENGTH = 24;
const BEARER = /^Bearer +/i;

/** API_KEYS and ADMIN_KEYS. */
export class Keys {
  // Looked up by digest, so the time that a comparison takes says nothing about a key.
  private readonly callers = new Map<string, Caller>();
  readonly hasApiKeys: boolean;
  readonly hasAdminKeys: boolean;

  constructor(settings: Settings) {
    this.hasApiKeys = this.add(settings, 'API_KEYS', false);
    this.hasAdminKeys = this.add(settings, 'ADMIN_KEYS', true);
  }

  identify(authorization: string | undefined): Caller | undefined {
    const scheme = BEARER.exec(authorization ?? '');
    return scheme ? this.callers.get(hash('sha256', scheme.input.slice(scheme[0].length))) : undefined;
  }

  private add(settings: Settings, setting: string, isAdmin: boolean): boolean {
    const keys = settings.list(setting);
    for (const [index, key] of keys.entries()) {
      if (key.length < MIN_KEY_LENGTH || !/^[!-~]+$/.test(key)) {
        throw new SettingError(
          setting,
          `key ${index + 1} must be at least ${MIN_KEY_LENGTH} ASCII characters without spaces; "paybelt key" makes one`,
        );
      }
      const digest = hash('sha256', key);
      this.callers.set(digest, { name: `key_${digest.slice(0, 8)}`, isAdmin });
    }
    return keys.length > 0;
  }
}
