import { Injectable, Logger, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { Database, RedisQueueClient } from '#platform';
import { chargesQueue } from '#topology';
import { Providers } from '../providers/providers.js';
import { RestoreWatch } from '../recovery/restore-watch.js';
import { Payment } from '../model/payment.entity.js';
import { OPEN_STATUSES } from '../model/transitions.js';
import { messageOf, OperationQueue } from './operation-queue.js';
import { admitQueued } from './rules/admission.js';
import { Operation } from '../model/operation.entity.js';
import { PaymentStateReader } from './state/payment-state-reader.js';
import { PaymentStateStore } from './state/payment-state-store.js';

const PAGE_SIZE = 1000;
const RETRY_MS = 2000;

/**
 * Gives every open operation its message again. That is needed after Redis has lost its data, and after MySQL has
 * gone back to a time when operations were open that Redis has since finished with.
 */
@Injectable()
export class MessageRebuilder implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly logger = new Logger('MessageRebuilder');
  private readonly stops: (() => unknown)[] = [];
  private retry?: NodeJS.Timeout;
  private stopped = false;

  constructor(
    private readonly client: RedisQueueClient,
    private readonly database: Database,
    private readonly providers: Providers,
    private readonly queue: OperationQueue,
    private readonly reader: PaymentStateReader,
    private readonly store: PaymentStateStore,
    restores: RestoreWatch,
  ) {
    restores.onWentBack(() => this.rebuildAll());
  }

  onApplicationBootstrap(): void {
    for (const { name } of this.providers.all) {
      this.stops.push(this.client.whenWiped(chargesQueue(name), 'operations', () => this.rebuild(name)));
    }
    this.rebuildUntilDone();
  }

  async onModuleDestroy(): Promise<void> {
    this.stopped = true;
    clearTimeout(this.retry);
    await Promise.all(this.stops.map((stop) => stop()));
  }

  private rebuildAll(): Promise<unknown> {
    return Promise.all(this.providers.all.map(({ name }) => this.rebuild(name)));
  }

  private rebuildUntilDone(isRetry = false): void {
    this.rebuildAll().catch((error: unknown) => {
      if (this.stopped) return;
      if (!isRetry)
        this.logger.warn('Cannot make sure yet that open operations have their messages', { error });
      this.retry = setTimeout(() => this.rebuildUntilDone(true), RETRY_MS);
    });
  }

  private async rebuild(provider: string): Promise<void> {
    for (const status of OPEN_STATUSES) await this.rebuildCharges(provider, status);
    await this.rebuildOthers(provider);
  }

  private async rebuildCharges(provider: string, status: Payment['status']): Promise<void> {
    for (let last: Payment | undefined; !this.stopped;) {
      const page = await this.database.run((manager) => {
        const query = manager
          .createQueryBuilder(Payment, 'p')
          .select(['p.payment_id', 'p.id', 'p.payment_date'])
          .useIndex('by_status')
          .where({ status, provider });
        if (last) {
          const after = '(p.payment_date > :date OR (p.payment_date = :date AND p.payment_id > :row))';
          query.andWhere(after, { date: last.payment_date, row: Number(last.payment_id) });
        }
        return query.orderBy('p.payment_date').addOrderBy('p.payment_id').limit(PAGE_SIZE).getMany();
      });
      await this.queue.add(page.map(({ id }) => ({ provider, message: { id, origin: 'rebuilt' } })));
      if (page.length < PAGE_SIZE) return;
      last = page.at(-1);
    }
  }

  private async rebuildOthers(provider: string): Promise<void> {
    const rows = await this.database.run((manager) =>
      manager
        .createQueryBuilder(Payment, 'p')
        .select(['p.payment_id', 'p.id'])
        .innerJoin(Operation, 'o', 'o.payment_id = p.payment_id')
        .where({ provider })
        .andWhere("o.kind IN ('capture', 'cancel', 'refund') AND o.status IN ('queued', 'pending')")
        .getMany(),
    );
    for (let start = 0; start < rows.length && !this.stopped; start += PAGE_SIZE) {
      const known = await this.reader.readAll(rows.slice(start, start + PAGE_SIZE).map(({ id }) => id));
      // During an upgrade, an older replica may have settled a payment without starting what waited for it.
      const changed = await Promise.all(
        [...known.values()].map((state) => this.store.change(state, admitQueued)),
      );
      await this.queue.add(
        changed.flatMap(({ state: { payment, operations } }) =>
          operations
            .filter(({ kind, status }) => kind !== 'charge' && status === 'pending')
            .map(({ id }) => ({
              provider,
              message: { ...messageOf(id, payment.id), origin: 'rebuilt' as const },
            })),
        ),
      );
    }
  }
}
