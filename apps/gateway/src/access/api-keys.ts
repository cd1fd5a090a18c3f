import { hash } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import {
  type ApiClient,
  CHANGE_PERMISSIONS,
  CLIENT_PREFIX,
  ClientSettings,
  DEFAULT_CLIENT,
  type Permission,
  PERMISSIONS,
  PERMISSIONS_PREFIX,
  type Role,
  ROLE_PERMISSIONS,
  SettingError,
} from '#platform';

const BEARER = /^Bearer +/i;

/** Finds the client that a key belongs to. */
@Injectable()
export class ApiKeys {
  // V8 compares the texts only when their randomly seeded hashes are equal, so the time that a look-up takes
  // does not tell how much of a guess was right.
  private readonly byHeader = new Map<string, ApiClient>();

  constructor({ apiKeys, adminKeys, named, permissions }: ClientSettings) {
    // With a misspelt name, the client that was meant would keep all that its role may do.
    for (const name of permissions.keys()) {
      if ((named.get(name)?.role ?? 'admin') !== 'admin') continue;
      throw new SettingError(
        PERMISSIONS_PREFIX + name.toUpperCase(),
        `needs a ${CLIENT_PREFIX}${name.toUpperCase()} with the role app or viewer`,
      );
    }
    this.add(DEFAULT_CLIENT, 'app', apiKeys, ['all_payments']);
    this.add(DEFAULT_CLIENT, 'admin', adminKeys);
    for (const [name, { role, keys }] of named) this.add(name, role, keys, permissions.get(name));
  }

  get clients(): ApiClient[] {
    return [...this.byHeader.values()];
  }

  identify(authorization: string | undefined): ApiClient | undefined {
    if (authorization === undefined) return undefined;
    return this.byHeader.get(authorization) ?? this.byHeader.get(authorization.replace(BEARER, 'Bearer '));
  }

  private add(name: string, role: Role, keys: string[], given?: Permission[]): void {
    for (const key of keys) {
      const header = `Bearer ${key}`;
      const owner = this.byHeader.get(header)?.name ?? name;
      if (owner !== name) {
        throw new SettingError(CLIENT_PREFIX + name.toUpperCase(), `has a key of the client "${owner}"`);
      }
      this.byHeader.set(header, toClient(name, role, `key_${hash('sha256', key).slice(0, 8)}`, given));
    }
  }
}

export function toClient(name: string, role: Role, keyName: string, given: Permission[] = []): ApiClient {
  const hasListedChanges = given.some(isChange);
  const kept = ROLE_PERMISSIONS[role].filter((each) => !(hasListedChanges && isChange(each)));
  const may = PERMISSIONS.filter((each) => kept.includes(each) || given.includes(each));
  return { name, role, may, hasListedChanges, ownPaymentsOnly: !may.includes('all_payments'), keyName };
}

function isChange(permission: Permission): boolean {
  return CHANGE_PERMISSIONS.some((each) => each === permission);
}
