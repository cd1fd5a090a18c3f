import { Injectable } from '@nestjs/common';
import { Database, RedisQueueClient } from '#platform';

const PROBLEM_KEY = 'paybelt:storage-problem';
/** A few probes long, so that the verdict of a processor that has gone does not stay. */
const PROBLEM_MS = 15_000;

/** Carries the verdict of the processors' storage probe to the gateway, whose account may have no right to write. */
@Injectable()
export class StorageStatus {
  private hasReported = false;

  constructor(
    private readonly database: Database,
    private readonly queue: RedisQueueClient,
  ) {}

  /** Why a processor has just found that MySQL would not store a payment, or null if none has. */
  problem(): Promise<string | null> {
    const key = this.queue.key(PROBLEM_KEY);
    return this.queue.command<string | null>(key, 'GET', key);
  }

  async probe(): Promise<void> {
    const key = this.queue.key(PROBLEM_KEY);
    const problem = await this.database.checkWritable().catch((error: Error) => error.message);
    if (problem) await this.queue.command(key, 'SET', key, problem, 'PX', PROBLEM_MS);
    else if (this.hasReported) await this.queue.command(key, 'DEL', key);
    this.hasReported = Boolean(problem);
  }
}
