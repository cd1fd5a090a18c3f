import { createHash } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { type EntityManager, In } from 'typeorm';
import { Clock, Database, insertSql, sqlValue } from '#platform';
import { fromTenThousandths, toTenThousandths } from '../model/money.js';
import { parseId } from '../model/payment-id.js';
import { MOST_VALUES_PER_LIST } from '../model/payment-sql.js';
import { Payment } from '../model/payment.entity.js';
import type {
  FeeRecord,
  ListCall,
  ListedPeriod,
  PaymentProvider,
  PayoutItem,
  PayoutRecord,
} from '../model/provider.js';
import { sendAll } from '../storage/commits/connection-steps.js';
import { Commits } from '../storage/index.js';
import { bookMovements, type NewMovement } from './booking.js';
import { Movement, type MovementKind, Payout } from './entities.js';

const SIGNED_DECIMAL = /^(-?\d{1,13})(?:\.(\d{1,4})0*)?$/;

/** Books a provider's fees and records its payouts. Reading a period again adds only what is missing. */
@Injectable()
export class ProviderBooks {
  constructor(
    private readonly database: Database,
    private readonly commits: Commits,
    private readonly clock: Clock,
  ) {}

  /** Call it once the period's payments are repaired, since a fee and a payout name the payments that are known. */
  async read(provider: PaymentProvider, period: ListedPeriod, call: ListCall): Promise<void> {
    for await (const fees of inChunks(provider.listFees?.(period, call)))
      await this.bookFees(provider.name, fees);
    for await (const payout of provider.listPayouts?.(period, call) ?? [])
      await this.recordPayout(provider.name, payout);
  }

  private async bookFees(provider: string, fees: FeeRecord[]): Promise<void> {
    const missing = new Map(fees.map((fee) => [fee.providerId, fee]));
    for (const { kind, source_id } of await this.movementsNamedBy(provider, fees)) {
      const fee = missing.get(source_id!);
      if (fee && kind === kindOf(fee)) missing.delete(source_id!);
    }
    const unbooked = [...missing.values()].filter(({ amount }) => unitsOf(amount) !== 0n);
    if (unbooked.length === 0) return;
    await this.commits.transaction(async (manager) => {
      const paymentOf = await lockPayments(manager, provider, unbooked);
      const movements = unbooked.map((fee): NewMovement => ({
        payment: paymentOf(fee),
        number: numberOf(provider, fee.providerId),
        kind: kindOf(fee),
        amount: unitsOf(fee.amount),
        currency: fee.currency.toUpperCase(),
        provider,
        sourceId: fee.providerId,
        movedAt: new Date(fee.bookedAt),
        learnedAt: this.clock.date(),
      }));
      await sendAll(manager, bookMovements(movements));
    });
  }

  /**
   * The sums take the amounts of our own movements, so an amount on which the provider disagrees shows as
   * unexplained. Only the provider knows what a movement in another currency came to.
   */
  private async recordPayout(provider: string, record: PayoutRecord): Promise<void> {
    const currency = record.currency.toUpperCase();
    const sums = new Map<string, bigint>();
    const taken = new Set<string>();
    for await (const items of inChunks(record.items)) {
      const candidates = (await this.movementsNamedBy(provider, items)).filter(
        ({ payout }) => payout === null || payout === record.providerId,
      );
      const unlinked: string[] = [];
      for (const item of items) {
        const movement = candidates.find((each) => isItem(each, item) && !taken.has(keySql(each)));
        if (!movement) continue;
        taken.add(keySql(movement));
        if (movement.payout === null) unlinked.push(keySql(movement));
        const amount =
          movement.currency === currency ? toTenThousandths(movement.amount) : unitsOf(item.amount);
        sums.set(movement.kind, (sums.get(movement.kind) ?? 0n) + amount);
      }
      if (unlinked.length === 0) continue;
      const link = `UPDATE payment_movements SET payout = ${sqlValue(record.providerId)} WHERE ${unlinked.join(' OR ')}`;
      await this.commits.commit({ statements: [link] });
    }
    const payout: Payout = {
      number: numberOf(provider, record.providerId),
      provider,
      provider_id: record.providerId,
      amount: fromTenThousandths(unitsOf(record.amount)),
      currency,
      arrived_at: new Date(record.arrivedAt),
      sums: Object.fromEntries([...sums].map(([kind, sum]) => [kind, fromTenThousandths(sum)])),
    };
    const updates = ['amount', 'arrived_at', 'sums'].map((column) => `${column} = VALUES(${column})`);
    await this.commits.commit({
      statements: [`${insertSql(Payout, [payout])} ON DUPLICATE KEY UPDATE ${updates.join()}`],
    });
  }

  /** Oldest first. */
  private movementsNamedBy(provider: string, entries: { providerId: string }[]): Promise<Movement[]> {
    const where = { provider, source_id: In(entries.map(({ providerId }) => providerId)) };
    return this.database.run((manager) =>
      manager
        .createQueryBuilder(Movement, 'movement')
        .useIndex('by_source')
        .where(where)
        .orderBy('number')
        .getMany(),
    );
  }
}

function kindOf({ kind = 'fee', amount }: FeeRecord): MovementKind {
  return kind === 'dispute' && !amount.startsWith('-') ? 'dispute_reversal' : kind;
}

/** A fee is summed under its payment's mode, and the lock keeps a resend from giving a repaired payment one meanwhile. */
async function lockPayments(
  manager: EntityManager,
  provider: string,
  fees: FeeRecord[],
): Promise<(fee: FeeRecord) => Payment | undefined> {
  const found = await manager.findBy(Payment, [
    { provider, provider_id: In(fees.flatMap(({ chargeProviderId }) => chargeProviderId ?? [])) },
    { provider, id: In(fees.flatMap(({ paymentId = '' }) => parseId(paymentId) ?? [])) },
  ]);
  const payments = await manager.find(Payment, {
    where: { payment_id: In(found.map(({ payment_id }) => payment_id)) },
    lock: { mode: 'pessimistic_write' },
  });
  return ({ chargeProviderId, paymentId }) =>
    payments.find(({ provider_id }) => provider_id === chargeProviderId) ??
    payments.find(({ id }) => id === paymentId);
}

/** A refund and its reversal have one id at the provider, and differ in their sign. */
function isItem({ source_id, kind, amount }: Movement, item: PayoutItem): boolean {
  const hasSameSign = amount.startsWith('-') === item.amount.startsWith('-');
  return source_id === item.providerId && (kind === 'fee') === (item.kind === 'fee') && hasSameSign;
}

function keySql({ payment_id, number }: Movement): string {
  return `payment_id = ${payment_id} AND number = ${number}`;
}

/** A key that is the same each time that the provider lists the object, and lies above every event's number. */
function numberOf(provider: string, providerId: string): string {
  const hash = createHash('sha256').update(`${provider}:${providerId}`).digest().readBigUInt64BE();
  return String((hash >> 2n) | (1n << 62n));
}

function unitsOf(amount: string): bigint {
  const [, whole, fraction = ''] = SIGNED_DECIMAL.exec(amount) ?? [];
  if (!whole) throw new TypeError('A fee or a payout needs a signed decimal such as "-2.58" as its amount');
  return toTenThousandths(whole + fraction.padEnd(4, '0'));
}

async function* inChunks<Item>(items: AsyncIterable<Item> | undefined): AsyncGenerator<Item[]> {
  const chunk: Item[] = [];
  for await (const item of items ?? []) {
    if (chunk.push(item) === MOST_VALUES_PER_LIST) yield chunk.splice(0);
  }
  if (chunk.length > 0) yield chunk;
}
