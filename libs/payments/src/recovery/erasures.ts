import { Injectable } from '@nestjs/common';
import { In, IsNull, MoreThan } from 'typeorm';
import { Database, RedisQueueClient } from '#platform';
import { type RedactionRequest, REDACTIONS_QUEUE } from '#topology';
import { personalFieldsOf } from '../model/payment-fields.js';
import { PaymentHooks } from '../model/payment-hooks.js';
import { Payment } from '../model/payment.entity.js';
import { Commits } from '../storage/commits/commits.js';

const ADD_EVEN_IF_FULL = `#!lua flags=allow-oom
return redis.call('SADD', KEYS[1], ARGV[1])`;
const IDS_PER_STEP = 500;
/** An erasure goes on for a while after `redacted_at`, as it searches the received webhooks. */
const LONGEST_ERASURE_MS = 24 * 3_600_000;

/** Redis remembers for good which payers were erased, since any backup from before would bring them back. */
@Injectable()
export class Erasures {
  private readonly key: string;

  constructor(
    private readonly database: Database,
    private readonly queue: RedisQueueClient,
    private readonly commits: Commits,
    hooks: PaymentHooks,
  ) {
    this.key = queue.key('paybelt:erased-payments');
    hooks.register({
      afterRedact: (payment) => this.remember(payment),
      afterCommit: (payments) => this.repeatIfErased(payments),
    });
  }

  /**
   * For a MySQL that has lost the commits since this time. The payments' own rows, from which events are read, are
   * erased at once. The requests then erase all other copies.
   */
  async repeatAll(lostSince: Date): Promise<void> {
    const mayBeUnfinished = MoreThan(new Date(+lostSince - LONGEST_ERASURE_MS));
    let cursor = '0';
    do {
      let ids: string[];
      [cursor, ids] = await this.command<[string, string[]]>('SSCAN', cursor, 'COUNT', IDS_PER_STEP);
      const where = [IsNull(), mayBeUnfinished].map((redacted_at) => ({ id: In(ids), redacted_at }));
      const payments = await this.database.run(
        async (manager) => {
          const found = await manager.findBy(Payment, where);
          for (const payment of found) {
            const fields = personalFieldsOf(payment, { mayBeCharged: payment.status === 'pending' });
            const blanks = Object.fromEntries(fields.map((name) => [name, null]));
            if (fields.length > 0) await manager.update(Payment, { payment_id: payment.payment_id }, blanks);
          }
          return found;
        },
        { unchecked: true },
      );
      await this.request(payments.map(({ id }) => id));
    } while (cursor !== '0');
  }

  /** A payment whose row was lost can be sent again at any time, with the payer who was erased from that row. */
  private async repeatIfErased(payments: readonly { id: string }[]): Promise<void> {
    const hasEverLostRows = this.commits.sequenceFloor > 0;
    if (!hasEverLostRows || payments.length === 0 || !(await this.command('EXISTS'))) return;
    const ids = payments.map(({ id }) => id);
    const areErased = await this.command<number[]>('SMISMEMBER', ...ids);
    await this.request(ids.filter((_, place) => areErased[place]));
  }

  private async remember({ id }: Payment): Promise<boolean> {
    await this.queue.durableCommand(this.key, 'EVAL', ADD_EVEN_IF_FULL, 1, this.key, id);
    return true;
  }

  private async request(ids: string[]): Promise<void> {
    const requests = ids.map((id): RedactionRequest => ({ id }));
    if (requests.length > 0) await this.queue.enqueueAll(REDACTIONS_QUEUE, requests);
  }

  private command<Reply>(name: string, ...args: (string | number)[]): Promise<Reply> {
    return this.queue.command<Reply>(this.key, name, this.key, ...args);
  }
}
