import { Injectable } from '@nestjs/common';
import { MoreThan } from 'typeorm';
import { type ApiClient, Database } from '#platform';
import { ChangeWaiter } from '../../events/change-waiter.js';
import type { Payment } from '../../model/payment.entity.js';
import { TimelineRow } from '../../model/timeline-row.entity.js';
import { Providers } from '../../providers/providers.js';
import { PaymentFinder } from '../../reading/payment-finder.js';
import { OperationQueue } from '../operation-queue.js';
import type { RefreshDto } from './request.dto.js';

/** `payment` is set once its status is the provider's present word, and is not `pending`. */
export interface Refreshed {
  id: string;
  status: string;
  payment?: Payment;
}

/** For the page that a payer returns to, which may come before the provider's webhook. */
@Injectable()
export class PaymentRefresher {
  constructor(
    private readonly database: Database,
    private readonly queue: OperationQueue,
    private readonly providers: Providers,
    private readonly finder: PaymentFinder,
    private readonly waiter: ChangeWaiter,
  ) {}

  async refresh(
    text: string,
    { details }: RefreshDto,
    client: ApiClient,
    waitMs: number,
  ): Promise<Refreshed> {
    const { id, status } = await this.finder.get(text, client);
    const seen = await this.finder.row(id);
    // A charge that is not sent yet has no news, and one that has an outcome needs none.
    if (seen?.charge_started_at && (seen.status === 'requires_action' || seen.status === 'pending')) {
      const hasDetails =
        this.providers.named(seen.provider!)?.complete && Object.keys(details ?? {}).length > 0;
      await this.queue.refresh(seen, { client: client.name, details: hasDetails ? details! : undefined });
    }

    const refreshed: Refreshed = { id, status };
    const read = async (): Promise<Payment | undefined> => {
      const payment = await this.finder.row(id);
      refreshed.status = payment?.status ?? status;
      const isStale =
        payment?.status === 'requires_action' && !(await this.wasConfirmed(payment, seen?.revision ?? 0));
      return isStale ? undefined : payment;
    };
    refreshed.payment = await this.waiter.until(id, waitMs, read, (payment) => payment.status !== 'pending');
    return refreshed;
  }

  /** Whether the provider has said since that revision that the payer still has to act. */
  private async wasConfirmed({ payment_id, revision: latest }: Payment, revision: number): Promise<boolean> {
    const rows = await this.database.run((manager) =>
      manager.findBy(TimelineRow, { payment_id, revision: MoreThan(revision) }),
    );
    return rows.some(
      ({ entry, revision }) =>
        revision <= latest && entry.type === 'provider_call' && entry.outcome === 'requires_action',
    );
  }
}
