import { Injectable } from '@nestjs/common';
import { Between, type FindOptionsWhere } from 'typeorm';
import { Database } from '#platform';
import { hashKey, idRangeOfKey, keyAtPosition, parseId } from '../payment-id.js';
import { toView } from '../payment-view.js';
import { Payment } from '../storage/payment.entity.js';
import { type FoundPayment, PaymentFinder } from './payment-finder.js';
import { PaymentLists } from './payment-lists.js';

const MOST_FOUND = 50;

/** Takes a text for an id, a reference, an idempotency key and a provider's id, all at once. */
@Injectable()
export class PaymentSearch {
  constructor(
    private readonly database: Database,
    private readonly finder: PaymentFinder,
    private readonly lists: PaymentLists,
  ) {}

  /** `KEY[3]` also finds the fourth payment of the batch that was sent under the header KEY. */
  async find(query: string): Promise<FoundPayment[]> {
    const text = query.trim();
    const id = parseId(text);
    const [, batchKey, position] = /^(.+)\[(\d+)\]$/.exec(text) ?? [];
    const keys = [
      ...new Set([query, text]),
      ...(batchKey ? [keyAtPosition(batchKey, Number(position))] : []),
    ];
    // Redis first, so that a payment on its way is seen in one or the other. Without Redis, rows are still found.
    const waiting = await Promise.all(
      keys.map((key) => this.finder.waitingUnder(hashKey(key)).catch(() => undefined)),
    );
    const [byId, byReference, ...others] = await Promise.all([
      id ? this.finder.find(id) : undefined,
      this.lists.page({ referenceInAnyCase: text }, MOST_FOUND),
      this.newest({ provider_id: text }),
      ...keys.map((key) => this.newest({ id: Between(...idRangeOfKey(key)) })),
    ]);
    const found = [...waiting, byId, ...[...others.flat(), ...byReference].map(toView)].filter(
      (each) => !!each,
    );
    return [...new Map(found.map((payment) => [payment.id, payment])).values()].slice(0, MOST_FOUND);
  }

  private newest(where: FindOptionsWhere<Payment>): Promise<Payment[]> {
    return this.database.run((manager) =>
      manager.find(Payment, { where, order: { payment_date: 'DESC' }, take: MOST_FOUND }),
    );
  }
}
