import type { EntityManager } from 'typeorm';
import { toTenThousandths } from '../model/money.js';
import { Operation } from '../model/operation.entity.js';
import type { Payment } from '../model/payment.entity.js';
import { SumsChange } from '../totals/sums-change.js';
import { quarterHourOf } from '../totals/sums-table.js';
import { TotalsChange } from '../totals/totals-change.js';
import { type BooksRow, Movement } from './entities.js';
import { MOVEMENT_SUMS } from './movement-sources.js';

// For a payment of a provider, whose row the caller has locked.

/** Whether a closed period shows the payment. No period can be closed until this transaction ends. */
export async function isInClosedBooks(manager: EntityManager, { payment_id }: Payment): Promise<boolean> {
  // TypeORM writes a shared lock as FOR SHARE, which MariaDB lacks.
  const [{ closed_until }] = await manager.query<BooksRow[]>(
    'SELECT closed_until FROM payment_books LOCK IN SHARE MODE',
  );
  const movements = await manager.findBy(Movement, { payment_id });
  return movements.some(({ booked_at }) => +booked_at < 1000 * Number(closed_until));
}

/** The statements that move all that the payment counts for, in the totals and the sums of movements, to another mode. */
export async function changeModeInSums(
  manager: EntityManager,
  payment: Payment,
  payment_mode: string,
): Promise<string[]> {
  const { payment_id } = payment;
  const refunds = await manager.findBy(Operation, { payment_id, kind: 'refund', status: 'succeeded' });
  const movements = await manager.findBy(Movement, { payment_id });
  const [totals, sums] = [new TotalsChange(), new SumsChange(MOVEMENT_SUMS)];
  for (const [counted, sign] of [
    [payment, -1],
    [{ ...payment, payment_mode }, 1],
  ] as const) {
    totals.countPayment(counted, sign);
    for (const { amount, created_at } of refunds) totals.countRefund(counted, amount!, created_at, sign);
    for (const { booked_at, currency, kind, provider, amount } of movements) {
      sums.add({
        moment: quarterHourOf(booked_at),
        group: [currency, kind, provider, counted.client, counted.payment_mode],
        count: sign,
        amounts: [BigInt(sign) * toTenThousandths(amount)],
      });
    }
  }
  return [...totals.statements(), ...sums.statements()];
}
