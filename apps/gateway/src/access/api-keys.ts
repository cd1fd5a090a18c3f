import { hash } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import {
  type ApiClient,
  CLIENT_PREFIX,
  ClientSettings,
  DEFAULT_CLIENT,
  type Role,
  SettingError,
} from '#platform';

const BEARER = /^Bearer +/i;

/** Finds the client that a key belongs to. */
@Injectable()
export class ApiKeys {
  // V8 compares the texts only when their randomly seeded hashes are equal, so the time that a look-up takes
  // does not tell how much of a guess was right.
  private readonly byHeader = new Map<string, ApiClient>();

  constructor({ apiKeys, adminKeys, named }: ClientSettings) {
    this.add(DEFAULT_CLIENT, 'app', apiKeys);
    this.add(DEFAULT_CLIENT, 'admin', adminKeys);
    for (const [name, { role, keys }] of named) this.add(name, role, keys);
  }

  get clients(): ApiClient[] {
    return [...this.byHeader.values()];
  }

  identify(authorization: string | undefined): ApiClient | undefined {
    if (authorization === undefined) return undefined;
    return this.byHeader.get(authorization) ?? this.byHeader.get(authorization.replace(BEARER, 'Bearer '));
  }

  private add(name: string, role: Role, keys: string[]): void {
    for (const key of keys) {
      const header = `Bearer ${key}`;
      const owner = this.byHeader.get(header)?.name ?? name;
      if (owner !== name) {
        throw new SettingError(CLIENT_PREFIX + name.toUpperCase(), `has a key of the client "${owner}"`);
      }
      const ownPaymentsOnly = role === 'app' && name !== DEFAULT_CLIENT;
      this.byHeader.set(header, {
        name,
        role,
        ownPaymentsOnly,
        keyName: `key_${hash('sha256', key).slice(0, 8)}`,
      });
    }
  }
}
