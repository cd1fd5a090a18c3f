import { randomUUID } from 'node:crypto';
import { Injectable, Logger, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { RedisQueueClient } from '#platform';
import { chargesQueue } from '#topology';
import { Providers } from '../providers/providers.js';
import { PaymentLists } from '../reading/payment-lists.js';
import { ChargeQueue } from './charge-queue.js';

const WATCH_EVERY_MS = 2000;

/**
 * Gives every pending payment its message again after Redis has lost its data. A random token lies beside
 * each provider's queue; MySQL is read only when that token is not the one last seen, as at start.
 */
@Injectable()
export class CheckRebuilder implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly logger = new Logger('CheckRebuilder');
  private readonly rebuiltUnder = new Map<string, string>();
  private timer?: NodeJS.Timeout;
  private failing = false;
  private stopped = false;

  constructor(
    private readonly queue: RedisQueueClient,
    private readonly providers: Providers,
    private readonly lists: PaymentLists,
    private readonly charges: ChargeQueue,
  ) {}

  onApplicationBootstrap(): void {
    if (this.providers.all.length > 0) void this.watch();
  }

  onModuleDestroy(): void {
    this.stopped = true;
    clearTimeout(this.timer);
  }

  private async watch(): Promise<void> {
    try {
      for (const { name } of this.providers.all) await this.rebuildIfLost(name);
      this.failing = false;
    } catch (error) {
      if (!this.failing && !this.stopped)
        this.logger.warn('Cannot make sure of pending checks yet', { error });
      this.failing = true;
    }
    if (!this.stopped) this.timer = setTimeout(() => void this.watch(), WATCH_EVERY_MS);
  }

  private async rebuildIfLost(provider: string): Promise<void> {
    const token = await this.readToken(provider);
    if (token === this.rebuiltUnder.get(provider)) return;
    for await (const payments of this.lists.pages({ statuses: ['pending'] })) {
      if (this.stopped) return;
      await this.charges.add(payments.filter((payment) => payment.provider === provider));
    }
    this.rebuiltUnder.set(provider, token);
  }

  private async readToken(provider: string): Promise<string> {
    const key = `{${chargesQueue(provider)}}:rebuild-token`;
    const token = await this.queue.command(key, 'GET', key);
    if (token !== null) return String(token);
    const fresh = randomUUID();
    return String((await this.queue.command(key, 'SET', key, fresh, 'NX', 'GET')) ?? fresh);
  }
}
