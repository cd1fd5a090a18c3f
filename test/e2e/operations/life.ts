import { randomUUID } from 'node:crypto';
import type { RequestOptions, TestGateway } from '../../support/apps.js';
import { unbook } from '../../support/books.js';
import type { TestDatabase } from '../../support/database.js';
import { acceptPayment, aCharge, timelineOf, untilStatus, whereId } from '../../support/payments.js';
import { until } from '../../support/until.js';

export const WAIT = { prefer: 'wait=20' };

/** The steps of a payment's life, through the gateway that the getter gives. */
export function lifeThrough(gateway: () => TestGateway) {
  const post = (path: string, body?: object, options: RequestOptions = {}) =>
    gateway().request('POST', path, { body, ...options, headers: options.headers ?? WAIT });
  const get = async (path: string) => (await gateway().request('GET', path)).body;
  const pay = (method: string, fields?: Record<string, unknown>) =>
    acceptPayment(gateway(), aCharge(method, fields));
  const reaches = async (id: string, status: string) => {
    // Many payments that are polled at once would take the CPU from the work that they wait for.
    if (status !== 'pending') await gateway().request('GET', `/payments/${id}`, { headers: WAIT });
    return untilStatus(gateway(), id, status);
  };
  return {
    post,
    get,
    pay,
    reaches,
    async paid(method: string, fields?: Record<string, unknown>, status = 'succeeded'): Promise<string> {
      return (await reaches(await pay(method, fields), status)).id;
    },
    /** Waits for the outcome, unless other headers are given. */
    refund(id: string, body?: object, headers: Record<string, string> = WAIT) {
      return post(`/payments/${id}/refunds`, body, {
        headers: { 'idempotency-key': randomUUID(), ...headers },
      });
    },
    refundReaches(id: string, status: string) {
      return until(async () => {
        const refund = await get(`/refunds/${id}`);
        if (refund.status !== status) throw new Error(`It is ${refund.status}`);
        return refund;
      });
    },
    async entries(id: string, type: string) {
      return (await timelineOf(gateway(), id)).filter((entry) => entry.type === type);
    },
    async eventsOf(id: string): Promise<any[]> {
      const events = [];
      for (
        let page = { has_more: true, next_cursor: '', data: [] };
        page.has_more;
        events.push(...page.data)
      ) {
        page = await get(`/events?limit=1000&after=${page.next_cursor}`);
      }
      return events.filter(({ data }: any) => data.id === id || data.payment === id);
    },
  };
}

/**
 * Makes a payment's rows what a backup would hold that was taken before its charge, so many hours ago. It takes
 * several statements, so pause the provider's queue meanwhile.
 */
export async function restoreAsUnsent(database: TestDatabase, id: string, hoursAgo: number) {
  const [row] = await database.query(`SELECT payment_id FROM payments WHERE ${whereId(id)}`);
  for (const statement of [
    `DELETE FROM payment_events WHERE payment_id = ${row.payment_id}`,
    `UPDATE payment_operations SET status = 'pending', turn = 0, started_at = NULL,
       created_at = created_at - INTERVAL ${hoursAgo} HOUR, due_at = created_at WHERE id = '${id}'`,
    `UPDATE payments SET status = 'pending', revision = 0, provider_id = NULL, charge_started_at = NULL
       WHERE ${whereId(id)}`,
  ]) {
    await database.query(statement);
  }
  await unbook(database, id);
}
