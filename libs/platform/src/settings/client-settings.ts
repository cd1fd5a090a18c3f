import { asInteger, asList } from './parsers.js';
import { Setting, SettingGroup } from './setting.decorator.js';

export const ROLES = ['app', 'viewer', 'admin'] as const;
export type Role = (typeof ROLES)[number];

/** The changes that a client can be allowed one by one. Naming any of them replaces what its role may change. */
export const CHANGE_PERMISSIONS = ['record', 'charge', 'capture', 'cancel', 'refund', 'redact'] as const;
export const PERMISSIONS = [...CHANGE_PERMISSIONS, 'all_payments', 'read_webhooks'] as const;
export type Permission = (typeof PERMISSIONS)[number];

export const ROLE_PERMISSIONS: Record<Role, readonly Permission[]> = {
  app: ['record', 'charge', 'capture', 'cancel', 'refund'],
  viewer: ['all_payments', 'read_webhooks'],
  admin: PERMISSIONS,
};

/** The client of API_KEYS and ADMIN_KEYS, and of a gateway that runs without keys. */
export const DEFAULT_CLIENT = 'default';
export const CLIENT_PREFIX = 'PAYBELT_CLIENT_';
export const PERMISSIONS_PREFIX = 'PAYBELT_MAY_';
export const MAX_CLIENT_NAME = 32;
const MIN_KEY_LENGTH = 24;

export interface ClientKeys {
  role: Role;
  /** The current key first. */
  keys: string[];
}

export class ClientSettings {
  @Setting('API_KEYS', parseKeys) readonly apiKeys: string[] = [];
  @Setting('ADMIN_KEYS', parseKeys) readonly adminKeys: string[] = [];
  @SettingGroup(CLIENT_PREFIX, parseClient) readonly named: Map<string, ClientKeys> = new Map();
  @SettingGroup(PERMISSIONS_PREFIX, parsePermissions) readonly permissions: Map<string, Permission[]> =
    new Map();
  @Setting('RATE_LIMIT', asInteger({ min: 0 })) readonly rateLimit: number = 0;

  get names(): string[] {
    return [DEFAULT_CLIENT, ...this.named.keys()];
  }
}

/** Reads `role:key[,older key]`. */
export function parseClient(text: string, name: string): ClientKeys {
  if (!new RegExp(`^[a-z0-9_]{1,${MAX_CLIENT_NAME}}$`).test(name)) {
    throw new Error(`a client's name has 1 to ${MAX_CLIENT_NAME} letters, digits and underscores`);
  }
  if (name === DEFAULT_CLIENT)
    throw new Error('the client "default" takes its keys from API_KEYS and ADMIN_KEYS');
  const [, roleName = '', keyList = ''] = /^(\w+)\s*:(.*)$/s.exec(text) ?? [];
  const role = ROLES.find((each) => each === roleName.toLowerCase());
  const keys = role ? parseKeys(keyList) : [];
  if (!role || keys.length === 0)
    throw new Error(`must be ROLE:KEY, where ROLE is one of ${ROLES.join(', ')}`);
  return { role, keys };
}

/** A word is not quoted in the error, since it may be a key that was pasted into the wrong setting. */
function parsePermissions(text: string): Permission[] {
  const words = text.toLowerCase().match(/[^\s,]+/g) ?? [''];
  return words.map((word, index) => {
    const permission = PERMISSIONS.find((each) => each === word);
    if (!permission) throw new Error(`word ${index + 1} must be one of ${PERMISSIONS.join(', ')}`);
    return permission;
  });
}

function parseKeys(text: string): string[] {
  const keys = asList(text);
  const weak = keys.findIndex((key) => key.length < MIN_KEY_LENGTH || !/^[!-~]+$/.test(key));
  if (weak === -1) return keys;
  throw new Error(
    `key ${weak + 1} must be at least ${MIN_KEY_LENGTH} ASCII characters without spaces; "paybelt key" makes one`,
  );
}
