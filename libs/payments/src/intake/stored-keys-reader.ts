import { Injectable } from '@nestjs/common';
import { BackgroundTasks, Batcher, Database, DependencyDownError } from '#platform';
import { hashKey } from '../model/payment-id.js';
import { readKeys, type StoredKeys } from '../storage/key-owners.js';

/** Intake works without MySQL, so it waits only this long for it, and only until it has once waited in vain. */
const TIMEOUT_MS = 2000;
const PROBE_EVERY_MS = 1000;

/** Lets the gateway ask MySQL about idempotency keys. Concurrent requests share a query. */
@Injectable()
export class StoredKeysReader {
  private readonly batcher = new Batcher<readonly string[], StoredKeys | undefined>(
    async (lists) => {
      const keys = this.isDown ? undefined : await this.query(lists.flat());
      return lists.map(() => keys);
    },
    { maxItems: 1000, countOf: (keyHashes) => keyHashes.length },
  );
  private isDown = false;

  constructor(
    private readonly database: Database,
    tasks: BackgroundTasks,
  ) {
    const probe = async (): Promise<void> => void (this.isDown && (await this.query([hashKey('')])));
    tasks.add('see whether MySQL answers again', probe, { everyMs: PROBE_EVERY_MS });
  }

  /** Undefined if MySQL cannot be asked now. The answer may cover other keys too. */
  read(keyHashes: readonly string[]): Promise<StoredKeys | undefined> {
    return this.batcher.add(keyHashes);
  }

  private async query(keyHashes: string[]): Promise<StoredKeys | undefined> {
    try {
      const keys = await this.database.run((manager) => readKeys(manager, keyHashes), {
        timeout: TIMEOUT_MS,
      });
      this.isDown = false;
      return keys;
    } catch (error) {
      if (!(error instanceof DependencyDownError)) throw error;
      this.isDown = true;
      return undefined;
    }
  }
}
