import { randomUUID } from 'node:crypto';
import type { TestGateway } from './apps.js';
import { until } from './until.js';

export const JOHN = {
  first_name: 'JOHN',
  last_name: 'DOE',
  payment_mode: 'CASH',
  payment_ref_no: '-',
  amount: 5000.25,
};

/** A payment with a reference of its own, by which a test finds its rows. */
export function aPayment(fields: Record<string, unknown> = {}) {
  return { ...JOHN, payment_ref_no: randomUUID(), ...fields };
}

export function aCharge(paymentMethod: string, fields: Record<string, unknown> = {}) {
  return aPayment({
    amount: '78.40',
    currency: 'USD',
    provider: 'stripe',
    payment_method: paymentMethod,
    ...fields,
  });
}

export function postPayment(gateway: TestGateway, body: unknown, key?: string, path = '/payments') {
  const headers: Record<string, string> = key === undefined ? {} : { 'idempotency-key': key };
  return gateway.request('POST', path, { body: body as object, headers });
}

export function postBatch(gateway: TestGateway, payments: unknown[], key?: string) {
  return postPayment(gateway, { payments }, key, '/payments/batch');
}

/** Posts under a fresh key, and returns the id. */
export async function acceptPayment(gateway: TestGateway, payment: object): Promise<string> {
  const { status, body, text } = await postPayment(gateway, payment, randomUUID());
  if (status !== 202) throw new Error(`The payment got ${status}: ${text}`);
  return body.id;
}

export function untilStatus(gateway: TestGateway, id: string, status: string): Promise<Record<string, any>> {
  return until(
    async () => {
      const { body } = await gateway.request('GET', `/payments/${id}`);
      if (body.status !== status) throw new Error(`It is ${body.status}`);
      return body;
    },
    { what: `${id} to be ${status}` },
  );
}

export async function timelineOf(gateway: TestGateway, id: string): Promise<Record<string, any>[]> {
  return (await gateway.request('GET', `/payments/${id}/events`)).body.data;
}

/** Follows `next_cursor` to the end of the event log. */
export async function readEventLog(gateway: TestGateway, query = '', after = '', key?: string) {
  const events: Record<string, any>[] = [];
  for (let hasMore = true; hasMore;) {
    const { body, status, text } = await gateway.request('GET', `/events?after=${after}&${query}`, { key });
    if (status !== 200) throw new Error(text);
    events.push(...body.data);
    [after, hasMore] = [body.next_cursor, body.has_more];
  }
  return { events, cursor: after };
}

export function whereId(id: string): string {
  return `id = x'${id.slice('pay_'.length)}'`;
}

export { TOTALS_DIFFERENCES as WRONG_TOTALS } from '../../libs/payments/src/totals/index.js';
