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
  // Keys are looked up by digest, so the time that a comparison takes says nothing about a key.
  private readonly byDigest = new Map<string, ApiClient>();

  constructor({ apiKeys, adminKeys, named }: ClientSettings) {
    this.add(DEFAULT_CLIENT, 'app', apiKeys);
    this.add(DEFAULT_CLIENT, 'admin', adminKeys);
    for (const [name, { role, keys }] of named) this.add(name, role, keys);
  }

  get clients(): ApiClient[] {
    return [...this.byDigest.values()];
  }

  identify(authorization: string | undefined): ApiClient | undefined {
    const scheme = BEARER.exec(authorization ?? '');
    return scheme ? this.byDigest.get(hash('sha256', scheme.input.slice(scheme[0].length))) : undefined;
  }

  private add(name: string, role: Role, keys: string[]): void {
    for (const key of keys) {
      const digest = hash('sha256', key);
      const owner = this.byDigest.get(digest)?.name ?? name;
      if (owner !== name) {
        throw new SettingError(CLIENT_PREFIX + name.toUpperCase(), `has a key of the client "${owner}"`);
      }
      const ownPaymentsOnly = role === 'app' && name !== DEFAULT_CLIENT;
      this.byDigest.set(digest, { name, role, ownPaymentsOnly, keyName: `key_${digest.slice(0, 8)}` });
    }
  }
}
