import { Injectable, Logger, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { DependencyDownError, QueueUnavailableError, RedisQueueClient } from '#platform';
import { WEBHOOK_CHORES_QUEUE } from '#topology';
import { Sweeper } from './outbound/sweeper.js';

const SWEPT_KEY = 'paybelt:webhooks:swept';
const LOOK_EVERY_MS = 500;
const SWEEP_EVERY_MS = 60_000;
const CLAIM_MS = 10_000;
const PRUNE_EVERY_MS = 600_000;

/**
 * Has one replica sweep whenever a key is missing from Redis: each minute, and at once after Redis has lost
 * its data. A schedule could not do this, since it would be lost too.
 */
@Injectable()
export class Upkeep implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly logger = new Logger('Webhooks');
  private timer?: NodeJS.Timeout;
  private looking?: Promise<void>;

  constructor(
    private readonly queue: RedisQueueClient,
    private readonly sweeper: Sweeper,
  ) {}

  /** The first look ends before this replica stores a payment whose event would find no binding. */
  async onApplicationBootstrap(): Promise<void> {
    await this.look();
    this.timer = setInterval(() => {
      this.looking ??= this.look().finally(() => (this.looking = undefined));
    }, LOOK_EVERY_MS).unref();
  }

  onModuleDestroy(): void {
    clearInterval(this.timer);
  }

  private async look(): Promise<void> {
    try {
      if (await this.onKey('SET', 1, 'NX', 'PX', CLAIM_MS)) await this.sweep();
    } catch (error) {
      if (!isOutage(error)) this.logger.error('The sweep of endpoints failed', { error });
    }
  }

  private async sweep(): Promise<void> {
    try {
      await this.sweeper.sweep();
    } catch (error) {
      if (error instanceof DependencyDownError) await this.onKey('DEL');
      throw error;
    }
    await this.queue.schedule(WEBHOOK_CHORES_QUEUE, 'prune', { every: PRUNE_EVERY_MS }, { chore: 'prune' });
    await this.onKey('PEXPIRE', SWEEP_EVERY_MS);
  }

  private onKey(command: string, ...args: (string | number)[]): Promise<unknown> {
    return this.queue.command(SWEPT_KEY, command, SWEPT_KEY, ...args);
  }
}

function isOutage(error: unknown): boolean {
  return error instanceof DependencyDownError || error instanceof QueueUnavailableError;
}
