import type { TestingModuleBuilder } from '@nestjs/testing';
import { createConnection } from 'mysql2/promise';
import { Providers } from '#payments';
import { RedisQueueClient } from '#queue';
import { chargesQueue, OPERATION_REQUESTS_QUEUE, PAYMENTS_QUEUE } from '#topology';
import {
  bootGateway,
  bootProcessor,
  migrateDatabase,
  type TestGateway,
  type TestProcessor,
} from '../../support/apps.js';
import { gate } from '../../support/gate.js';
import { COUNTER_KEY, NAMED_CLIENTS, SHOP_KEY, SUPPORT_KEY } from '../../support/keys.js';
import { acceptPayment, aPayment, WRONG_TOTALS } from '../../support/payments.js';
import { startProxy } from '../../support/tcp-proxy.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';
import { Bank, CarelessBank } from './bank.js';
import { lifeThrough, WAIT } from './life.js';

const bank = new CarelessBank('bank', 0);
const servers = useServers();
let gateway: TestGateway;
let processors: TestProcessor[];
let mysqlProxy: Awaited<ReturnType<typeof startProxy>>;

beforeAll(async () => {
  const customize = (builder: TestingModuleBuilder) =>
    builder.overrideProvider(Providers).useValue(new Providers([bank, new Bank('plain', 0)]));
  await migrateDatabase(servers.env);
  mysqlProxy = await startProxy(servers.env.DATABASE_URL);
  const env = {
    ...servers.env,
    ...NAMED_CLIENTS,
    DATABASE_URL: mysqlProxy.url,
    STATUS_CHECK_DELAY_MS: '50',
    PROVIDER_CONCURRENCY_BANK: '7',
    PROVIDER_TIMEOUT_MS: '60000',
    WEBHOOK_SOURCE_BANK: 'token:the-token-of-the-bank',
  };
  gateway = await bootGateway(env, { customize });
  processors = [await bootProcessor(env, { customize }), await bootProcessor(env, { customize })];
});

afterAll(async () => {
  await Promise.all([gateway, ...processors].map((app) => app.close()));
  await mysqlProxy.close();
});

afterEach(async () => {
  bank.afterPayout = async () => {};
  expect(await servers.database.query(WRONG_TOTALS)).toEqual([]);
});

const { post, get, pay, paid, reaches, refund, refundReaches, entries, eventsOf } = lifeThrough(
  () => gateway,
);
const inspector = () => gateway.get(RedisQueueClient).inspector;

/** Redis itself knows a refund's key for as long as it holds the request. */
const forgetRequests = () => inspector().untilIdle(OPERATION_REQUESTS_QUEUE);

const BANK = { provider: 'bank', amount: '100' };

it('refunds a part and then what is left, in the payment, the events and the totals', async () => {
  const id = await paid('succeeded', { ...BANK, currency: 'CHF' });
  const part = await refund(id, { amount: 30.5, reason: 'Too small', metadata: { line: '2' } });
  expect([part.status, part.body]).toMatchObject([
    200,
    {
      payment: id,
      status: 'succeeded',
      amount: '30.5000',
      currency: 'CHF',
      reason: 'Too small',
      metadata: { line: '2' },
    },
  ]);
  expect((await refund(id, { amount: '69.51' })).body).toMatchObject({
    status: 'rejected',
    status_reason: 'amount_too_large',
  });
  expect((await refund(id)).body).toMatchObject({ status: 'succeeded', amount: '69.5000' });
  expect((await refund(id)).body.status_reason).toBe('nothing_left_to_refund');

  expect(await get(`/payments/${id}`)).toMatchObject({ status: 'succeeded', amount_refunded: '100.0000' });
  expect((await get(`/payments/${id}/refunds`)).data[0]).toEqual(part.body);
  const events = await eventsOf(id);
  expect(events.map(({ type }) => type).join(' ')).toBe(
    'payment.pending payment.succeeded refund.pending refund.succeeded refund.rejected refund.pending refund.succeeded refund.rejected',
  );
  expect(events[3].data).toEqual(part.body);
  expect(events.every(({ sequence }, index) => index === 0 || sequence > events[index - 1].sequence)).toBe(
    true,
  );
  // Midnight may fall between the two refunds, and each counts on its own day.
  const { data } = await get(`/admin/payments/totals?from=${part.body.created_at.slice(0, 10)}`);
  const days = data.filter(({ currency, status }: any) => currency === 'CHF' && status === 'succeeded');
  expect([['100.0000'], ['69.5000', '30.5000']]).toContainEqual(days.map(({ refunded }: any) => refunded));
});

it('pays out no more than was captured with 50 refunds at once on two replicas, and a third of the answers lost', async () => {
  bank.afterPayout = async () => {
    if (bank.payouts.length % 3 === 0) throw new Error('The answer was lost');
  };
  const id = await paid('succeeded', BANK);
  const answers = await Promise.all(
    Array.from({ length: 100 }, (_, n) =>
      refund(id, { amount: 3 }, { ...WAIT, 'idempotency-key': `r${n % 50}` }),
    ),
  );
  const refunds = (await get(`/payments/${id}/refunds`)).data;
  expect(new Set(answers.map(({ body }) => body.id)).size).toBe(50);
  expect(refunds.filter(({ status }: any) => status === 'succeeded')).toHaveLength(33);
  expect(refunds.filter(({ status }: any) => status === 'rejected')).toHaveLength(17);
  expect([bank.paidOut(id), (await get(`/payments/${id}`)).amount_refunded]).toEqual([9900, '99.0000']);

  const listed = [];
  for (let cursor = ''; cursor !== null;) {
    const page = await get(`/admin/refunds?status=rejected&limit=5&cursor=${cursor}`);
    listed.push(...page.data.filter(({ payment }: any) => payment === id));
    cursor = page.next_cursor;
  }
  expect([listed.length, new Set(listed.map((each) => each.id)).size]).toEqual([17, 17]);
});

it("counts a refund made in the provider's dashboard, also against one of ours that is not sent yet", async () => {
  const id = await paid('succeeded', BANK);
  await inspector().pause(chargesQueue('bank'));
  const ours = await refundReaches((await refund(id, { amount: 80 }, {})).body.id, 'pending');
  const record = {
    kind: 'refund',
    paymentId: id,
    providerId: 'R-1',
    status: 'succeeded',
    amount: '50',
    currency: 'usd',
  };
  for (const delivery of [1, 2]) {
    const headers = { authorization: 'Bearer the-token-of-the-bank' };
    expect((await post('/webhooks/bank', { delivery, records: [record] }, { headers })).status).toBe(200);
  }
  await until(async () => (await entries(id, 'webhook')).length === 2);
  await inspector().resume(chargesQueue('bank'));
  expect((await refundReaches(ours.id, 'rejected')).status_reason).toBe('amount_too_large');
  expect((await refund(id)).body.amount).toBe('50.0000');
  expect([bank.paidOut(id), (await get(`/payments/${id}`)).amount_refunded]).toEqual([5000, '100.0000']);
});

it("sends no more refunds at once than the provider's cap, and stores the rest while it hangs", async () => {
  const [id, cash] = [await paid('succeeded', BANK), await acceptPayment(gateway, aPayment())];
  expect((await refund(id, { amount: 1 })).body.status).toBe('succeeded');

  let release!: () => void;
  const hanging = new Promise<void>((resolve) => (release = resolve));
  bank.afterPayout = () => hanging;
  await Promise.all(Array.from({ length: 40 }, () => refund(id, { amount: 1 }, {})));
  const isPending = ({ status }: any) => status === 'pending';
  await until(async () => (await get(`/payments/${id}/refunds`)).data.filter(isPending).length === 40);
  expect((await refund(cash, { amount: 1 })).body.status).toBe('succeeded');
  expect(bank.paidOut(id)).toBeLessThanOrEqual(100 + 2 * 7 * 100);
  release();
  await until(async () => (await get(`/payments/${id}`)).amount_refunded === '41.0000');
  expect(bank.paidOut(id)).toBe(4100);
});

it('applies each record of a webhook once, however long another of them has to wait', async () => {
  bank.answers.set('undecided', () => ({ status: 'processing' }));
  const [id, early] = [await paid('succeeded', BANK), await pay('undecided', BANK)];
  const records = [id, early].map((paymentId) => {
    return {
      kind: 'refund',
      paymentId,
      providerId: 'R-2',
      status: 'succeeded',
      amount: '5',
      currency: 'usd',
    };
  });
  await post('/webhooks/bank', { records }, { headers: { authorization: 'Bearer the-token-of-the-bank' } });
  await until(async () => (await entries(id, 'webhook')).length > 0);
  bank.answers.set('undecided', () => ({ status: 'succeeded' }));
  await until(async () => (await get(`/payments/${early}`)).amount_refunded === '5.0000');
  expect([(await entries(id, 'webhook')).length, (await entries(early, 'webhook')).length]).toEqual([1, 1]);
});

it("takes the provider's amount for a refund of ours", async () => {
  const id = await paid('succeeded', BANK);
  const refundId = (await refund(id)).body.id;
  const record = {
    kind: 'refund',
    paymentId: id,
    refundId,
    providerId: 'R-3',
    status: 'succeeded',
    amount: '70',
    currency: 'usd',
  };
  await post(
    '/webhooks/bank',
    { records: [record] },
    { headers: { authorization: 'Bearer the-token-of-the-bank' } },
  );
  await until(async () => (await get(`/payments/${id}`)).amount_refunded === '70.0000');
  expect(await get(`/refunds/${refundId}`)).toMatchObject({ status: 'succeeded', amount: '70.0000' });
});

it('delays only the payment whose row is locked', async () => {
  const id = await paid('succeeded', BANK);
  const holder = await createConnection(servers.env.DATABASE_URL);
  await holder.beginTransaction();
  await holder.query(
    `SELECT * FROM payments WHERE payment_id = ${(await get(`/payments/${id}`)).payment_id} FOR UPDATE`,
  );
  const { body } = await refund(id, { amount: 1 }, {});
  try {
    await until(async () => (await inspector().stats(OPERATION_REQUESTS_QUEUE)).delayed === 1);
    expect((await refund(await paid('succeeded', BANK))).body.status).toBe('succeeded');
    expect(await get(`/refunds/${body.id}`)).toEqual({ id: body.id, status: 'queued' });
  } finally {
    await holder.end();
  }
  await refundReaches(body.id, 'succeeded');
});

it('lets a key name one refund for ever', async () => {
  const id = await paid('succeeded', BANK);
  const key = { ...WAIT, 'idempotency-key': 'once' };
  const first = await refund(id, { amount: '10', metadata: { a: '1', b: '2' } }, key);
  await forgetRequests();
  const again = await refund(
    id.toUpperCase(),
    { metadata: { b: '2', a: '1' }, amount: 10.0, reason: null },
    key,
  );
  expect([again.body, again.headers['idempotent-replayed']]).toEqual([first.body, 'true']);
  expect((await refund(id, { amount: 11 }, key)).status).toBe(422);
  expect(bank.paidOut(id)).toBe(1000);
});

it('takes a refund while its payment is queued, and decides it once the payment has an outcome', async () => {
  await inspector().pause(PAYMENTS_QUEUE);
  bank.answers.set('slow', () => ({ status: 'processing' }));
  const ids = [await pay('slow', BANK), await pay('failed', BANK)];
  const refunds = await Promise.all(ids.map((id) => refund(id, undefined, {})));
  expect([refunds[0].status, refunds[0].body]).toEqual([
    202,
    { id: expect.stringMatching(/^ref_/), status: 'queued' },
  ]);
  expect(await get(refunds[0].headers.location)).toEqual(refunds[0].body);
  await inspector().resume(PAYMENTS_QUEUE);
  expect((await refundReaches(refunds[1].body.id, 'rejected')).status_reason).toBe('payment_failed');
  await until(async () => (await get(`/payments/${ids[0]}/refunds`)).data?.[0]?.status === 'queued');
  bank.answers.set('slow', () => ({ status: 'succeeded' }));
  expect((await refundReaches(refunds[0].body.id, 'succeeded')).amount).toBe('100.0000');
});

it('sends refunds again that a bank without keys turned away side by side', async () => {
  const id = await paid('succeeded', BANK);
  const bothSent = gate();
  let calls = 0;
  const turnAway = async () => {
    if (++calls === 2) bothSent.open();
    await bothSent.opened;
    return { status: 'unavailable' } as const;
  };
  const spy = jest.spyOn(bank, 'refund').mockImplementationOnce(turnAway).mockImplementationOnce(turnAway);
  const answers = await Promise.all([1, 2].map((amount) => refund(id, { amount }, {})));
  await Promise.all(answers.map(({ body }) => refundReaches(body.id, 'succeeded'))).finally(() =>
    spy.mockRestore(),
  );
  expect(bank.paidOut(id)).toBe(300);
});

it('accepts refunds while MySQL is down, and rejects afterwards those that it would have refused', async () => {
  const id = await paid('succeeded', BANK);
  await refund(id, { amount: 1 }, { ...WAIT, 'idempotency-key': 'taken' });
  await forgetRequests();
  mysqlProxy.silence();
  const answers = await Promise.all([
    refund(id, { amount: 5 }, {}),
    refund(id, { amount: 6 }, { 'idempotency-key': 'taken' }),
    refund(`pay_${'0'.repeat(40)}`, { reason: 'Ann asked', metadata: { by: 'Ann' } }, {}),
    refund(id, { amount: 7 }, { authorization: `Bearer ${SHOP_KEY}` }),
  ]);
  expect(answers.map(({ status }) => status)).toEqual([202, 202, 202, 202]);
  expect((await get(`/refunds/${answers[0].body.id}`)).status).toBe('queued');
  mysqlProxy.heal();
  await refundReaches(answers[0].body.id, 'succeeded');
  const rejected = await Promise.all(answers.slice(1).map(({ body }) => refundReaches(body.id, 'rejected')));
  expect(rejected).toMatchObject([
    { status_reason: 'idempotency_key_reused' },
    { status_reason: 'payment_not_found', payment: null, reason: null, metadata: null },
    { status_reason: 'payment_not_found', payment: null },
  ]);
  expect(bank.paidOut(id)).toBe(600);
});

it('refunds and cancels a recorded payment without a provider, but not both', async () => {
  const [refunded, mistake] = [
    await acceptPayment(gateway, aPayment()),
    await acceptPayment(gateway, aPayment()),
  ];
  expect((await post(`/payments/${mistake}/cancel`, { reason: '5000 for 50' })).body).toMatchObject({
    status: 'canceled',
    status_reason: '5000 for 50',
  });
  expect((await post(`/payments/${mistake}/cancel`)).status).toBe(200);
  expect((await refund(mistake)).body.status_reason).toBe('payment_canceled');
  expect((await refund(refunded, { amount: '0.25' })).body.status).toBe('succeeded');
  expect(await reaches(refunded, 'recorded')).toMatchObject({ amount_refunded: '0.2500' });
  expect((await post(`/payments/${refunded}/cancel`)).status).toBe(409);
});

it('refuses bad requests with their cause, and what a provider lacks by name', async () => {
  const [id, plain] = [await paid('succeeded', BANK), await paid('succeeded', { provider: 'plain' })];
  const problem = async (answer: ReturnType<typeof post>) =>
    `${(await answer).status} ${(await answer).body.detail}`;
  expect(await problem(post(`/payments/${id}/refunds`))).toMatch(/^400 .*Idempotency-Key/);
  expect(await problem(refund(id, { amount: '1.005' }))).toMatch(/^400 .*2 decimals/);
  expect(await problem(refund(id, { amount: 0 }))).toMatch(/^400 .*above zero/);
  expect(await problem(refund(id, { ammount: 1 }))).toMatch(/^400 .*ammount/);
  expect(await problem(refund(`pay_${'1'.repeat(40)}`))).toMatch(/^404/);
  expect(await problem(refund(plain))).toBe('422 The provider plain has no refund()');
  expect(await problem(post(`/payments/${plain}/cancel`))).toBe('422 The provider plain has no cancel()');
  await expect(pay('x', { provider: 'plain', capture: 'manual' })).rejects.toThrow('plain has no capture()');
  expect(bank.paidOut(id)).toBe(0);
});

it("keeps an app to its own payments' refunds, and a viewer to reading", async () => {
  const as = (key: string) => ({ ...WAIT, authorization: `Bearer ${key}` });
  const { id } = (await post('/payments', aPayment(), { headers: as(SHOP_KEY) })).body;
  const { body } = await refund(id, { amount: 1 }, as(SHOP_KEY));
  const statuses = async (key: string) => [
    (await refund(id, { amount: 1 }, as(key))).status,
    (await gateway.request('GET', `/refunds/${body.id}`, { key })).status,
    (await gateway.request('GET', `/payments/${id}/refunds`, { key })).status,
    (await post(`/payments/${id}/cancel`, {}, { key })).status,
  ];
  expect(await statuses(SHOP_KEY)).toEqual([200, 200, 200, 409]);
  expect(await statuses(COUNTER_KEY)).toEqual([404, 404, 404, 404]);
  expect(await statuses(SUPPORT_KEY)).toEqual([403, 200, 200, 403]);
});

it("erases a refund's reason and metadata with its payer", async () => {
  const id = await paid('succeeded', BANK);
  const { body } = await refund(id, { reason: 'Asked by Ann Jacobs', metadata: { by: 'Ann Jacobs' } });
  await post(`/admin/payments/${id}/redact`);
  await until(async () => (await get(`/payments/${id}`)).redacted_at);
  const copies = [await get(`/refunds/${body.id}`), await eventsOf(id), await get(`/payments/${id}/events`)];
  expect(JSON.stringify(copies)).not.toContain('Jacobs');
});
