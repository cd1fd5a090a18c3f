import { randomUUID } from 'node:crypto';
import type { TestingModuleBuilder } from '@nestjs/testing';
import { PaymentStateReader, type ProviderAnswer, Providers } from '#payments';
import { settle, StatusChecks } from '#platform';
import { RedisQueueClient } from '#queue';
import { chargesQueue, OPERATION_REQUESTS_QUEUE } from '#topology';
import { useApps } from '../../support/apps.js';
import { gate } from '../../support/gate.js';
import { NAMED_CLIENTS, SHOP_KEY } from '../../support/keys.js';
import { aCharge, aPayment, WRONG_TOTALS } from '../../support/payments.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';
import { CarelessBank } from './bank.js';
import { lifeThrough, WAIT } from './life.js';
import { Wallet } from './wallet.js';

const HOUR = 3_600_000;
const TOKEN = 'the-token-of-the-provider';
const BANK = { provider: 'bank', amount: '100' };
const CHECKOUT = {
  payment_mode: 'WALLET',
  payment_ref_no: '1001',
  amount: '10',
  currency: 'EUR',
  provider: 'wallet',
  checkout: 'hosted',
  return_url: 'https://shop.example/back',
};

const wallet = new Wallet();
const bank = Object.assign(new CarelessBank('bank', HOUR), {
  capture: jest.fn(async (): Promise<ProviderAnswer> => ({ status: 'succeeded' })),
  cancel: jest.fn(async (): Promise<ProviderAnswer> => ({ status: 'canceled' })),
});
const customize = (builder: TestingModuleBuilder) =>
  builder.overrideProvider(Providers).useValue(new Providers([wallet, bank]));
const servers = useServers();
const apps = useApps(servers, {
  env: {
    ...NAMED_CLIENTS,
    STATUS_CHECK_DELAY_MS: '1200000',
    WEBHOOK_SOURCE_WALLET: `token:${TOKEN}`,
    WEBHOOK_SOURCE_BANK: `token:${TOKEN}`,
  },
  gateway: { customize },
  processor: { customize },
});
afterEach(async () => {
  expect(await servers.database.query(WRONG_TOTALS)).toEqual([]);
});

const { post, get, pay, paid, reaches, refund, entries, eventsOf } = lifeThrough(() => apps.gateway);
const inspector = () => apps.gateway.get(RedisQueueClient).inspector;
const send = (payment: object, headers: object = {}) =>
  post('/payments', payment, { headers: { ...WAIT, 'idempotency-key': randomUUID(), ...headers } });
const open = async (fields?: object) => (await send({ ...CHECKOUT, ...fields })).body;
const report = (source: string, record: object) =>
  post(`/webhooks/${source}`, { records: [record] }, { headers: { authorization: `Bearer ${TOKEN}` } });
const outcomeOf = ({ status, status_reason }: any) => [status, status_reason].filter(Boolean).join(' ');
const outcome = async (id: string) => outcomeOf(await get(`/payments/${id}`));
const problems = async () =>
  (await Promise.all(apps.gateway.get(StatusChecks).all.map((check) => check()))).flat();

async function pass(ms: number) {
  await settle();
  await inspector().advanceClock(ms);
  await settle();
}

describe('a checkout', () => {
  it('needs no names, stops for its payer, and passes its fields on', async () => {
    const fields = { cancel_url: 'https://shop.example/cart', provider_options: { brand: { b: 1, a: 2 } } };
    const headers = { 'idempotency-key': 'fields' };
    const { body } = await send({ ...CHECKOUT, ...fields }, headers);
    expect(body).toMatchObject({
      ...fields,
      status: 'requires_action',
      livemode: false,
      next_action: { redirect_url: `https://wallet.example/${body.id}` },
    });
    expect(wallet.charges.get(body.id)).toMatchObject({
      checkout: 'hosted',
      paymentMethod: '',
      cancelUrl: fields.cancel_url,
      options: fields.provider_options,
    });
    const respelled = { ...fields, checkout: ' Hosted', provider_options: { brand: { a: 2, b: 1 } } };
    expect((await send({ ...CHECKOUT, ...respelled, save_payment_method: false }, headers)).body.id).toBe(
      body.id,
    );

    await post(`/admin/payments/${body.id}/redact`);
    expect(await get(`/payments/${body.id}`)).toMatchObject({ cancel_url: null, provider_options: null });
  });

  it.each([
    [{ return_url: null }, 'return_url is required with checkout'],
    [{ payment_method: 'card' }, 'payment_method cannot be given with checkout'],
    [{ checkout: 'embedded' }, 'has no such checkout'],
    [{ provider: null, return_url: null }, 'checkout needs a provider'],
    [{ provider_options: { amount: 1 } }, 'cannot have amount: the provider wallet allows brand'],
    [{ provider_options: { brand: 'x'.repeat(9000) } }, 'at most 8192 bytes'],
    [{ save_payment_method: true }, 'saves no payment methods'],
    [{ expires_in: 0 }, 'whole number of seconds'],
    [
      { checkout: null, payer_name: 'Ann', payment_method: 'card', expires_in: 5 },
      'expires_in needs checkout',
    ],
  ])('refuses a wrong field (%#)', async (fields, detail) => {
    const { status, body } = await send({ ...CHECKOUT, ...fields });
    expect([status, body.detail]).toEqual([400, expect.stringContaining(detail)]);
  });

  it('is completed once, when the return page, a webhook and a check all come together', async () => {
    const { id } = await open();
    expect((await post(`/payments/${id}/refresh`)).body.status).toBe('requires_action');
    wallet.set(id, 'approved');
    const [answers] = await Promise.all([
      Promise.all([1, 2, 3].map(() => post(`/payments/${id}/refresh`))),
      report('wallet', { kind: 'check', paymentId: id }),
      inspector().advanceClock(HOUR),
    ]);
    await pass(HOUR);
    expect(answers.map(({ body }) => body.status)).toEqual(Array(3).fill('succeeded'));
    expect(wallet.orders.get(id)!.completions).toHaveLength(1);
  });

  it('makes one check for refreshes that come together, and passes their details on', async () => {
    const { id } = await open();
    await inspector().pause(chargesQueue('wallet'));
    wallet.set(id, 'approved');
    const body = { details: { payer: 'P1' } };
    await Promise.all([1, 2, 3].map(() => post(`/payments/${id}/refresh`, body, { headers: {} })));
    await inspector().resume(chargesQueue('wallet'));
    await reaches(id, 'succeeded');
    expect((await entries(id, 'provider_call')).map(({ call }) => call)).toEqual([
      'charge',
      'check',
      'complete',
    ]);
    expect(wallet.orders.get(id)!.details).toEqual(body.details);
  });

  it('keeps no details of a refresh once its payer is erased', async () => {
    const { id } = await open();
    const waiting = async () => JSON.stringify(await inspector().list(chargesQueue('wallet')));
    await inspector().pause(chargesQueue('wallet'));
    try {
      await post(`/payments/${id}/refresh`, { details: { email: 'ann@shop.example' } }, { headers: {} });
      expect(await waiting()).toContain('ann@');
      await post(`/admin/payments/${id}/redact`);
      await settle();
      expect(await waiting()).not.toContain('ann@');
    } finally {
      await inspector().resume(chargesQueue('wallet'));
    }
  });

  it('is completed under one key when the payer never returns and the request is lost', async () => {
    const { id } = await open();
    wallet.set(id, 'approved');
    wallet.intercept = () => Promise.reject(new Error('Lost'));
    await pass(HOUR);
    expect((await post(`/payments/${id}/cancel`)).body.code).toBe('complete_in_progress');
    await pass(HOUR);
    const keys = wallet.orders.get(id)!.completions;
    expect([await outcome(id), keys]).toEqual(['succeeded', [keys[0], keys[0]]]);
  });

  it('needs review if the provider has forgotten it after a completion was sent', async () => {
    const { id } = await open();
    wallet.set(id, 'approved');
    wallet.intercept = () => Promise.reject(new Error('Lost'));
    await post(`/payments/${id}/refresh`, {}, { headers: {} });
    await settle();
    wallet.set(id, 'closed');
    await pass(HOUR);
    expect(await outcome(id)).toBe('pending');
    await pass(25 * HOUR);
    expect(await outcome(id)).toContain('needs_review');
  });

  it('goes back to its payer after a decline, and a new approval gets a new key', async () => {
    const { id } = await open();
    wallet.set(id, 'approved');
    const nextAction = { redirectUrl: 'https://wallet.example/again', data: { step: 2 } };
    wallet.intercept = async () => ({ status: 'requires_action', nextAction });
    expect((await post(`/payments/${id}/refresh`)).body.next_action).toMatchObject({ data: { step: 2 } });
    expect((await post(`/payments/${id}/refresh`)).body.status).toBe('succeeded');
    expect(new Set(wallet.orders.get(id)!.completions).size).toBe(2);
  });

  it('expires at its time, and is then never completed', async () => {
    const { id } = await open({ expires_in: 600 });
    await pass(500_000);
    expect(await outcome(id)).toBe('requires_action');
    await pass(100_000);
    expect(await outcome(id)).toBe('canceled expired');
    wallet.set(id, 'approved');
    await report('wallet', { kind: 'check', paymentId: id });
    await pass(HOUR);
    expect([await outcome(id), wallet.orders.get(id)!.completions]).toEqual(['canceled expired', []]);
  });
});

describe('an order', () => {
  it('closes the attempt that waits for its payer, and takes no payment once it is paid', async () => {
    const order_ref = randomUUID();
    const headers = { 'idempotency-key': `first-${order_ref}` };
    const first = (await send({ ...CHECKOUT, order_ref }, headers)).body;
    const second = await open({ order_ref });
    expect([await outcome(first.id), second.status]).toEqual(['canceled superseded', 'requires_action']);
    expect(outcomeOf((await send({ ...CHECKOUT, order_ref }, headers)).body)).toBe('canceled superseded');

    expect((await send(aPayment({ order_ref }))).body.status).toBe('recorded');
    expect(await outcome(second.id)).toBe('canceled superseded');
    const late = [
      { ...CHECKOUT, order_ref: ` ${order_ref}` },
      { 'idempotency-key': `late-${order_ref}` },
    ] as const;
    for (const { body } of [await send(...late), await send(...late)]) {
      expect([outcomeOf(body), wallet.charges.has(body.id)]).toEqual(['rejected order_already_paid', false]);
    }
    const ofShop = await send(aPayment({ order_ref }), { authorization: `Bearer ${SHOP_KEY}` });
    expect(ofShop.body.status).toBe('recorded');
  });

  it('takes no payment while an outcome is unknown, nor if the payer was faster than the cancellation', async () => {
    const [unknown, raced] = [randomUUID(), randomUUID()];
    await reaches(await pay('processing', { ...BANK, order_ref: unknown }), 'pending');
    expect(outcomeOf(await open({ order_ref: unknown }))).toBe('rejected order_in_progress');
    wallet.set((await open({ order_ref: raced })).id, 'paid');
    expect(outcomeOf(await open({ order_ref: raced }))).toBe('rejected order_already_paid');
  });

  it('stores a second success, and shows it in the status until one is refunded', async () => {
    const order_ref = randomUUID();
    const ids = [
      await paid('failed', { ...BANK, order_ref }, 'failed'),
      await paid('succeeded', { ...BANK, order_ref }),
    ];
    await report('bank', {
      kind: 'charge',
      paymentId: ids[0],
      providerId: 'T',
      status: 'succeeded',
      amount: '100',
      currency: 'USD',
    });
    await reaches(ids[0], 'succeeded');
    const twice = async () => (await problems()).filter(({ kind }) => kind === 'order_paid_twice');
    expect(await twice()).toMatchObject([{ detail: expect.stringContaining(ids.join(' and ')) }]);
    await refund(ids[1]);
    expect(await twice()).toEqual([]);
  });
});

describe('a change of money', () => {
  const authorize = () => paid('authorized', { ...BANK, capture: 'manual' }, 'authorized');

  it('refuses an amount that is null, in the query, or finer than the currency', async () => {
    const [id, cash] = [await authorize(), (await send(aPayment({ currency: 'EUR' }))).body.id];
    const headers = { 'idempotency-key': 'k' };
    const answers = [
      await post(`/payments/${id}/capture`, { amount: NaN }),
      await post(`/payments/${id}/capture?amount=5`),
      await refund(cash, { amount: NaN }),
      await post(`/payments/${cash}/refunds?amount=5`, undefined, { headers }),
      await refund(cash, { amount: '1.005' }),
      await post('/payments?capture=manual', aCharge('succeeded', BANK), { headers }),
    ];
    expect(answers.map(({ status }) => status)).toEqual(Array(6).fill(400));
    const odd = (await send(aPayment({ currency: 'EUR', amount: '1.005' }))).body.id;
    expect((await refund(odd, { amount: '1.005' })).body.status).toBe('succeeded');
  });

  it('tells a second capture from a retry by its key', async () => {
    const id = await authorize();
    const capture = async (key: string, amount = 40) =>
      (await post(`/payments/${id}/capture`, { amount }, { headers: { ...WAIT, 'idempotency-key': key } }))
        .status;
    expect([await capture('a'), await capture('a'), await capture('b'), await capture('a', 41)]).toEqual([
      200, 200, 409, 422,
    ]);
    expect((await entries(id, 'operation')).at(-1)).toMatchObject({ kind: 'capture', client: 'default' });
  });

  it('checks again for a webhook that comes while an earlier check is under way', async () => {
    bank.answers.set('held', () => ({ status: 'authorized' }));
    const id = await paid('held', { ...BANK, capture: 'manual' }, 'authorized');
    const [asked, answer] = [gate(), gate()];
    bank.answers.set('held', () => (asked.open(), answer.opened.then(() => ({ status: 'authorized' }))));
    await report('bank', { kind: 'check', paymentId: id, delivery: 1 });
    await asked.opened;
    bank.answers.set('held', () => ({ status: 'canceled' }));
    await report('bank', { kind: 'check', paymentId: id, delivery: 2 });
    await until(async () => (await entries(id, 'webhook')).length === 2);
    answer.open();
    await reaches(id, 'canceled');
  });

  it('names the status that a capture failed with, also if that came between two queries of a read', async () => {
    const id = await authorize();
    bank.capture.mockResolvedValueOnce({ status: 'canceled', reason: 'expired' });
    const reader = apps.gateway.get(PaymentStateReader);
    const read = reader.read.bind(reader);
    const { payment: authorized } = (await read(id))!;
    const tornRead = jest.spyOn(reader, 'read').mockImplementation(async () => {
      const { operations } = (await read(id))!;
      if (operations.some(({ status }) => status === 'failed')) tornRead.mockRestore();
      return { payment: authorized, operations };
    });
    expect((await post(`/payments/${id}/capture`)).body.detail).toBe(
      'The capture was not made (expired). The payment is canceled',
    );
  });

  it('cancels a pending payment, but only once its first call has ended', async () => {
    const answer = gate();
    bank.answers.set('debit', () => answer.opened.then(() => ({ status: 'processing' })));
    const id = await pay('debit', BANK);
    await until(() => bank.callsOf(id).length > 0);
    const timedOut = await post(`/payments/${id}/cancel`, {}, { headers: { prefer: 'wait=0.2' } });
    await until(async () => (await entries(id, 'operation')).length > 0);
    expect([timedOut.body.status, await entries(id, 'operation')]).toMatchObject([
      'pending',
      [{ status: 'queued' }],
    ]);
    answer.open();
    await reaches(id, 'canceled');
  });

  it('ends a capture and a cancellation by webhook, and counts a reversed capture', async () => {
    const [captured, canceled] = [await authorize(), await authorize()];
    bank.capture.mockResolvedValueOnce({ status: 'processing' });
    bank.cancel.mockResolvedValueOnce({ status: 'canceling' });
    await post(`/payments/${captured}/capture`, {}, { headers: {} });
    await post(`/payments/${canceled}/cancel`, {}, { headers: {} });
    await settle();
    expect([await outcome(captured), await outcome(canceled)]).toEqual(['authorized', 'authorized']);
    const record = { kind: 'charge', providerId: 'T', amount: '100', currency: 'USD' };
    await report('bank', { ...record, paymentId: captured, status: 'succeeded' });
    await report('bank', { ...record, paymentId: canceled, status: 'canceled' });
    await Promise.all([reaches(captured, 'succeeded'), reaches(canceled, 'canceled')]);
    for (const id of [captured, canceled])
      expect((await entries(id, 'operation')).at(-1)!.status).toBe('succeeded');

    await report('bank', {
      ...record,
      kind: 'refund',
      paymentId: captured,
      status: 'succeeded',
      reversal: true,
    });
    await settle();
    const { payment_ref_no } = await get(`/payments/${captured}`);
    expect((await eventsOf(captured)).at(-1)).toMatchObject({
      type: 'refund.succeeded',
      data: { reason: 'reversed', payment_ref_no },
    });
  });

  it('does not refund what a dispute has taken', async () => {
    const id = await paid('succeeded', BANK);
    await report('bank', {
      kind: 'dispute',
      paymentId: id,
      providerId: 'D',
      status: 'lost',
      amount: '40',
      currency: 'USD',
    });
    await until(async () => (await get(`/payments/${id}`)).disputes.length === 1);
    expect((await refund(id)).body.amount).toBe('60.0000');
  });

  it('does not send a refund whose money a dispute has taken since it was admitted', async () => {
    const id = await paid('succeeded', BANK);
    await inspector().pause(chargesQueue('bank'));
    const { body } = await refund(id, {}, {});
    await settle();
    await report('bank', {
      kind: 'dispute',
      paymentId: id,
      providerId: 'E',
      status: 'lost',
      amount: '40',
      currency: 'USD',
    });
    await settle();
    await inspector().resume(chargesQueue('bank'));
    await settle();
    expect([outcomeOf(await get(`/refunds/${body.id}`)), bank.paidOut(id)]).toEqual([
      'rejected amount_too_large',
      0,
    ]);
  });

  it('lists a refund that is still queued', async () => {
    const id = await paid('succeeded', BANK);
    await inspector().pause(OPERATION_REQUESTS_QUEUE);
    const { body } = await refund(id, { amount: 5, reason: 'Late' }, {});
    const { data } = await get(`/payments/${id}/refunds`).finally(() =>
      inspector().resume(OPERATION_REQUESTS_QUEUE),
    );
    expect(data).toEqual([{ id: body.id, status: 'queued', amount: '5.0000', client: 'default' }]);
  });
});

it('says pending when a wait runs out on a payment that is stored', async () => {
  const [payment, key] = [aCharge('processing', BANK), { 'idempotency-key': 'slow' }];
  await reaches((await send(payment, { ...key, prefer: 'wait=0' })).body.id, 'pending');
  expect(await send(payment, { ...key, prefer: 'wait=0.1' })).toMatchObject({
    status: 202,
    body: { status: 'pending' },
  });
});

it('shows in the status a provider that turns calls away, and calls that are long overdue', async () => {
  const kinds = async () =>
    (await problems()).map(({ kind }) => kind).filter((kind) => /^(provider_ref|operations_)/.test(kind));
  bank.answers.set('locked-out', () => ({ status: 'unavailable', reason: 'bad_key' }));
  await settle();
  await pay('locked-out', BANK);
  await settle();
  expect(await kinds()).toEqual(['provider_refuses']);
  await inspector().pause(chargesQueue('bank'));
  await pass(HOUR);
  expect(await kinds()).toEqual(['provider_refuses', 'operations_overdue']);
  bank.answers.set('locked-out', () => ({ status: 'succeeded' }));
  await inspector().resume(chargesQueue('bank'));
  await settle();
  expect(await kinds()).toEqual([]);
});
