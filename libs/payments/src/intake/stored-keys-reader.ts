import { Injectable } from '@nestjs/common';
import { Batcher, Database, DependencyDownError } from '#platform';
import { readKeys, type StoredKeys } from '../storage/key-owners.js';

/** Intake works without MySQL, so it waits only this long for it. */
const TIMEOUT_MS = 400;
/** After a failure, requests do not wait for MySQL again for this long. */
const PAUSE_MS = 1000;

/** Lets the gateway ask MySQL about idempotency keys. Concurrent requests share a query. */
@Injectable()
export class StoredKeysReader {
  private readonly batcher = new Batcher<readonly string[], StoredKeys | undefined>(
    async (lists) => {
      const keys = await this.query(lists.flat());
      return lists.map(() => keys);
    },
    { maxItems: 1000, countOf: (keyHashes) => keyHashes.length },
  );
  private failedAt = -Infinity;

  constructor(private readonly database: Database) {}

  /** Undefined if MySQL cannot be asked now. The answer may cover other keys too. */
  read(keyHashes: readonly string[]): Promise<StoredKeys | undefined> {
    return this.batcher.add(keyHashes);
  }

  private async query(keyHashes: string[]): Promise<StoredKeys | undefined> {
    if (performance.now() - this.failedAt < PAUSE_MS) return undefined;
    try {
      return await this.database.run((manager) => readKeys(manager, keyHashes), { timeout: TIMEOUT_MS });
    } catch (error) {
      if (!(error instanceof DependencyDownError)) throw error;
      this.failedAt = performance.now();
      return undefined;
    }
  }
}
