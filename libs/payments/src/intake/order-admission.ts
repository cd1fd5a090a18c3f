import { Injectable } from '@nestjs/common';
import type { EntityManager } from 'typeorm';
import { columnSql, Database, insertSql, QueueRecord, RedisQueueClient } from '#platform';
import { OPERATION_REQUESTS_QUEUE, type StoredStatus, type Supersession } from '#topology';
import type { NewPayment } from '../model/new-payment.js';
import { OrderAttempt, orderKey } from '../model/order-attempt.entity.js';
import { PaymentHooks, paymentIdSql } from '../model/payment-hooks.js';
import { idFromBytes, splitId } from '../model/payment-id.js';
import { MOST_VALUES_PER_LIST } from '../model/payment-sql.js';
import { readKeys } from '../storage/key-owners.js';

const PAID: readonly StoredStatus[] = ['recorded', 'authorized', 'succeeded'];
const CLOSED: readonly StoredStatus[] = ['failed', 'canceled'];

interface Order {
  attempts: number;
  /** The attempts that have taken money or still may. */
  live: { id: string; status: StoredStatus }[];
}

export interface Admission {
  /** The payments to store now, some of them as rejected. */
  rows: NewPayment[];
  /** The ids of those that have to wait until an earlier payment of their order is canceled. */
  waiting: string[];
}

/** Lets only one payment of an order take money. It decides before a payment has a row, so before anything is sent. */
@Injectable()
export class OrderAdmission {
  constructor(
    private readonly database: Database,
    private readonly queue: RedisQueueClient,
    hooks: PaymentHooks,
  ) {
    hooks.register({ statements: insertAttempts });
  }

  /** If storing the rows fails on a duplicate key, another payment came first, and this has to be asked again. */
  async admit(payments: NewPayment[], mayWait: (id: string) => boolean): Promise<Admission> {
    const keys = new Map(payments.filter(isForOrder).map((each) => [each, keyOf(each)]));
    if (keys.size === 0) return { rows: payments, waiting: [] };
    const { orders, usedKeys, rejected } = await this.database.run(async (manager) => {
      const orders = await readOrders(manager, [...new Set(keys.values())]);
      // An idempotency key matters here only where its payment could close or reject another.
      const followers = [...keys].filter(([, key]) => orders.get(key)!.attempts > 0);
      const { owners, rejected } = await readKeys(
        manager,
        followers.map(([{ id }]) => splitId(id).keyHash),
      );
      return { orders, usedKeys: owners, rejected };
    });

    const admission: Admission = { rows: [], waiting: [] };
    const supersessions: QueueRecord<Supersession>[] = [];
    for (const payment of payments) {
      const { id } = payment;
      const order = orders.get(keys.get(payment) ?? '');
      const owner = order && usedKeys.get(splitId(id).keyHash);
      // This repeats a payment that the order has rejected.
      if (owner === id && rejected.has(id)) continue;
      if (!order || owner) {
        // The store finds a repeat stored already, and rejects another payment under a key that is taken.
        admission.rows.push(payment);
      } else if (order.live.length === 0) {
        admission.rows.push({ ...payment, order_attempt: ++order.attempts });
        order.live.push(payment);
        usedKeys.set(splitId(id).keyHash, id);
      } else if (order.live.every(({ status }) => status === 'requires_action') && mayWait(id)) {
        admission.waiting.push(id);
        for (const earlier of order.live) {
          const request = { type: 'supersede', payment: earlier.id, by: id } as const;
          supersessions.push(new QueueRecord(request, { id: `${earlier.id}/${id}` }));
        }
      } else {
        const isPaid = order.live.some(({ status }) => PAID.includes(status));
        const status_reason = isPaid ? 'order_already_paid' : 'order_in_progress';
        admission.rows.push({ ...payment, status: 'rejected', status_reason });
      }
    }
    if (supersessions.length > 0) await this.queue.enqueueAll(OPERATION_REQUESTS_QUEUE, supersessions);
    return admission;
  }
}

function isForOrder({ order_ref, status }: NewPayment): boolean {
  return order_ref !== undefined && status !== 'rejected';
}

function keyOf({ client, order_ref }: NewPayment): string {
  return orderKey(client, order_ref!);
}

async function readOrders(manager: EntityManager, keys: string[]): Promise<Map<string, Order>> {
  const orders = new Map(keys.map((key): [string, Order] => [key, { attempts: 0, live: [] }]));
  for (let start = 0; start < keys.length; start += MOST_VALUES_PER_LIST) {
    const list = keys
      .slice(start, start + MOST_VALUES_PER_LIST)
      .map((key) => columnSql(OrderAttempt, 'order_key', key));
    const rows = await manager.query<
      { order_key: Buffer; attempt: number; id: Buffer; status: StoredStatus }[]
    >(
      `SELECT a.order_key, a.attempt, p.id, p.status FROM order_attempts a FORCE INDEX (PRIMARY)
       STRAIGHT_JOIN payments p ON p.payment_id = a.payment_id WHERE a.order_key IN (${list.join()})`,
    );
    for (const { order_key, attempt, id, status } of rows) {
      const order = orders.get(order_key.toString('hex'))!;
      order.attempts = Math.max(order.attempts, attempt);
      if (!CLOSED.includes(status)) order.live.push({ id: idFromBytes(id), status });
    }
  }
  return orders;
}

function insertAttempts(payments: readonly NewPayment[]): string[] {
  const isAttempt = (payment: NewPayment): boolean =>
    payment.order_attempt !== undefined && isForOrder(payment);
  if (!payments.some(isAttempt)) return [];
  const places = [...payments.keys()].filter((place) => isAttempt(payments[place]));
  const rows = places.map((place) => ({
    order_key: keyOf(payments[place]),
    attempt: payments[place].order_attempt,
  }));
  return [
    insertSql<OrderAttempt>(OrderAttempt, rows, { payment_id: (index) => paymentIdSql(places[index]) }),
  ];
}
