import { EventReader, PaymentHooks } from '#payments';
import { Database, settle } from '#platform';
import { RedisQueueClient } from '#queue';
import { PAYMENT_EVENTS_EXCHANGE, PAYMENTS_QUEUE } from '#topology';
import { exchangeKeys } from '../../../libs/queue/src/redis/keys.js';
import { type Simulator, startSimulator } from '../../../apps/cli/src/simulator/simulator.js';
import { bootGateway, bootProcessor, useApps } from '../../support/apps.js';
import { COUNTER_KEY, NAMED_CLIENTS, SHOP_KEY } from '../../support/keys.js';
import {
  acceptPayment,
  aCharge,
  aPayment,
  postBatch,
  readEventLog,
  untilStatus,
} from '../../support/payments.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';

let simulator: Simulator;
beforeAll(async () => (simulator = await startSimulator()));
const servers = useServers();
const apps = useApps(servers, { env: () => ({ ...simulator.env, ...NAMED_CLIENTS }) });
afterAll(() => simulator.close());

const queue = () => apps.gateway.get(RedisQueueClient);
const drained = () => queue().inspector.untilIdle(PAYMENTS_QUEUE);
const head = () => apps.gateway.get(EventReader).head();
// A new subscription starts where the publisher last looked.
beforeEach(() => settle());
const sendMany = async (count: number, key?: string): Promise<string[]> => {
  const body = { payments: Array.from({ length: count }, () => aPayment()) };
  return (await apps.gateway.request('POST', '/payments/batch', { body, key })).body.payments.map(
    ({ id }: any) => id,
  );
};
const paymentIds = (events: any[]) => events.map(({ data }) => data.id);

describe('GET /events', () => {
  it('shows a payment as it was at each change, with a sequence that rises', async () => {
    const after = await head();
    const id = await acceptPayment(apps.gateway, aCharge('pm_card_visa'));
    const payment = await untilStatus(apps.gateway, id, 'succeeded');
    const [first, second, ...rest] = (await readEventLog(apps.gateway, '', after)).events;

    expect(first).toMatchObject({ id: `evt_${id.slice(4)}_0`, type: 'payment.pending', sequence: 0 });
    expect(first.data).toMatchObject({ status: 'pending', provider_id: null, amount_captured: '0.0000' });
    expect(second).toMatchObject({
      id: `evt_${id.slice(4)}_${second.sequence}`,
      type: 'payment.succeeded',
      data: payment,
    });
    expect([second.sequence > 0, rest]).toEqual([true, []]);
    expect(await apps.gateway.get(EventReader).findByIds([second.id, 'evt_0', first.id])).toEqual([
      second,
      first,
    ]);
  });

  it('gives a reader each event once while several replicas write', async () => {
    const replicas = await Promise.all([bootProcessor(apps.env), bootProcessor(apps.env)]);
    let cursor = await head();
    const sending = Promise.all(
      Array.from({ length: 4 }, async () => {
        const ids: string[] = [];
        for (let size = 1; size <= 15; size++) ids.push(...(await sendMany(size)));
        return ids;
      }),
    );
    const read: string[] = [];
    await until(
      async () => {
        const page = await readEventLog(apps.gateway, 'limit=37', cursor);
        cursor = page.cursor;
        return read.push(...paymentIds(page.events)) >= 480;
      },
      { interval: 1, timeout: 40_000 },
    );
    await Promise.all(replicas.map((replica) => replica.close()));
    expect(read.sort()).toEqual((await sending).flat().sort());
    expect(await readEventLog(apps.gateway, '', cursor)).toEqual({ events: [], cursor });
  });

  it.each([1, 2, 3, 50])('filters by type and by client, in pages of %d', async (limit) => {
    const after = await head();
    await queue().inspector.pause(PAYMENTS_QUEUE);
    const ofShop = await sendMany(3, SHOP_KEY);
    const charge = await acceptPayment(apps.gateway, aCharge('pm_card_visa'));
    const ofCounter = await sendMany(2, COUNTER_KEY);
    await queue().inspector.resume(PAYMENTS_QUEUE);
    await untilStatus(apps.gateway, charge, 'succeeded');
    ofShop.push(...(await sendMany(1, SHOP_KEY)));
    await drained();
    const read = async (type: string, key?: string) =>
      paymentIds((await readEventLog(apps.gateway, `limit=${limit}&type=${type}`, after, key)).events);

    expect(await read('', SHOP_KEY)).toEqual(ofShop);
    expect(await read('payment.*', COUNTER_KEY)).toEqual(ofCounter);
    expect(await read('Payment.Succeeded')).toEqual([charge]);
    expect(await read('payment.pending, payment.succeeded')).toEqual([charge, charge]);
    expect(await read('payment.succeeded', SHOP_KEY)).toEqual([]);
    expect(await read('*')).toHaveLength(8);
  });

  it.each(['type=payment.succeded', 'after=evt_1', 'limit=1001'])('refuses %s', async (query) => {
    const { status, body } = await apps.gateway.request('GET', `/events?${query}`);
    expect([status, body.errors[0].pointer]).toEqual([400, `/${query.split('=')[0]}`]);
  });
});

describe('a subscription', () => {
  const waitingIn = async (list: string) =>
    (await queue().command<string[]>(list, 'LRANGE', list, 0, -1)).map((text) => JSON.parse(text));
  const untilHolding = (list: string, ids: string[]) =>
    until(async () => (expect(paymentIds(await waitingIn(list))).toEqual(ids), true));
  const consumedUpTo = async (list: string) =>
    (await servers.database.query('SELECT position FROM event_subscriptions WHERE queue = ?', [list]))[0]
      ?.position;

  afterEach(async () => {
    for (const { queue: list } of await queue().inspector.bindings(PAYMENT_EVENTS_EXCHANGE)) {
      await queue().unbind(PAYMENT_EVENTS_EXCHANGE, list, { purge: true });
      await until(async () => !(await consumedUpTo(list)));
    }
  });

  it('gets each event of its topics once, from when it is bound', async () => {
    await sendMany(2);
    await settle();
    await queue().bind(PAYMENT_EVENTS_EXCHANGE, 'all', { plain: true });
    await queue().bind(PAYMENT_EVENTS_EXCHANGE, 'paid', { plain: true, topics: ['payment.succeeded'] });
    const charge = await acceptPayment(apps.gateway, aCharge('pm_card_visa'));
    await untilStatus(apps.gateway, charge, 'succeeded');
    const later = await sendMany(1);
    await untilHolding('all', [charge, charge, ...later]);
    await untilHolding('paid', [charge]);
  });

  it('gets nothing while it is past its share of Redis, holds up nobody, and then catches up', async () => {
    const redis = (...[name, ...args]: string[]) => queue().command<any>('slow', name, ...args);
    await queue().bind(PAYMENT_EVENTS_EXCHANGE, 'slow', { plain: true });
    // The ballast keeps Redis far enough past the share of memory from which subscriptions are limited.
    await redis('SETRANGE', 'ballast', String(30 * 2 ** 20), '.');
    await redis('CONFIG', 'SET', 'maxmemory', String(64 * 2 ** 20));
    const publishes = jest.spyOn(apps.processor.get(RedisQueueClient), 'publishTo');
    const wasRefused = async () =>
      (await Promise.all(publishes.mock.results.map(({ value }) => value))).includes(false);
    const sent: string[] = [];
    while (!(await wasRefused())) {
      sent.push(...(await sendMany(500)));
      await settle();
    }
    const waiting = await redis('LLEN', 'slow');
    publishes.mockClear();
    sent.push(...(await sendMany(500)));
    await untilStatus(apps.gateway, sent.at(-1)!, 'recorded');
    await until(wasRefused);
    publishes.mockRestore();
    expect(await redis('LLEN', 'slow')).toBe(waiting);

    const consumed: string[] = [];
    await until(async () => {
      const texts: string[] = (await redis('LPOP', 'slow', '1000')) ?? [];
      return consumed.push(...paymentIds(texts.map((text) => JSON.parse(text)))) >= sent.length;
    });
    await redis('CONFIG', 'SET', 'maxmemory', '0');
    await redis('DEL', 'ballast');
    expect(consumed).toEqual(sent);
  });

  it("is bound again after Redis has lost only the exchange's keys", async () => {
    await queue().bind(PAYMENT_EVENTS_EXCHANGE, 'kept', { plain: true });
    const before = await sendMany(1);
    await untilHolding('kept', before);
    const { bindings } = exchangeKeys({ address: { prefix: '' } }, PAYMENT_EVENTS_EXCHANGE);
    await queue().command(bindings, 'DEL', bindings);
    await untilHolding('kept', [...before, ...(await sendMany(2))]);
  });
});

describe('Prefer: wait', () => {
  const waitFor = (method: string, path: string, prefer: string, body?: object) =>
    apps.gateway.request(method, path, {
      body,
      headers: { prefer, 'idempotency-key': aPayment().payment_ref_no },
    });

  it('answers a checkout with the outcome', async () => {
    const { status, body, headers } = await waitFor(
      'POST',
      '/payments',
      'respond-async, Wait = 20',
      aCharge('pm_card_visa'),
    );
    expect([status, body.status, headers.location]).toEqual([200, 'succeeded', `/payments/${body.id}`]);
  });

  it('gives the usual answer at once when the gateway stops', async () => {
    await queue().inspector.pause(PAYMENTS_QUEUE);
    const gateway = await bootGateway(apps.env);
    const answer = gateway.request('POST', '/payments', { body: aPayment(), headers: { prefer: 'wait=30' } });
    await until(async () => (await queue().inspector.stats(PAYMENTS_QUEUE)).waiting === 1);
    const startedAt = Date.now();
    await gateway.close();
    await queue().inspector.resume(PAYMENTS_QUEUE);
    expect([(await answer).status, Date.now() - startedAt < 15_000]).toEqual([202, true]);
  });

  it('gives the usual answer when the time is up, and is otherwise woken with no polling', async () => {
    await queue().inspector.pause(PAYMENTS_QUEUE);
    const late = await waitFor('POST', '/payments', 'wait=0.2', aPayment());
    expect([late.status, late.body.status]).toEqual([202, 'queued']);

    const queries = jest.spyOn(apps.gateway.get(Database), 'run');
    const waiting = waitFor('GET', `/payments/${late.body.id}`, 'wait=30');
    // A second request measures a stretch of time in which the first must stay silent.
    expect((await waitFor('GET', `/payments/${late.body.id}`, 'wait=1')).body.status).toBe('queued');
    expect(queries.mock.calls.length).toBeLessThanOrEqual(5);
    queries.mockRestore();
    await queue().inspector.resume(PAYMENTS_QUEUE);
    const startedAt = Date.now();
    expect((await waiting).body.status).toBe('recorded');
    expect(Date.now() - startedAt).toBeLessThan(20_000);
  });
});

describe('a hook', () => {
  it('writes in the transaction that stores the payments', async () => {
    await servers.database.query('CREATE TABLE receipts (payment_id BIGINT PRIMARY KEY, reference BLOB)');
    const hooks = apps.processor.get(PaymentHooks);
    let failures = 0;
    hooks.register({
      async write(manager, payments) {
        for (const { payment_id, payment_ref_no } of payments) {
          await manager.query('INSERT INTO receipts VALUES (?, ?)', [payment_id, payment_ref_no]);
        }
        if (failures++ === 0) throw new Error('The first transaction is undone');
      },
    });
    const after = await head();
    const { body } = await postBatch(apps.gateway, [aPayment(), aPayment(), aPayment()]);
    for (const { id } of body.payments) await untilStatus(apps.gateway, id, 'recorded');
    hooks.all.pop();

    expect(await servers.database.count('receipts')).toBe(3);
    expect(
      await servers.database.count('receipts JOIN payments USING (payment_id)', 'reference = payment_ref_no'),
    ).toBe(3);
    expect((await readEventLog(apps.gateway, '', after)).events).toHaveLength(3);
  });
});
