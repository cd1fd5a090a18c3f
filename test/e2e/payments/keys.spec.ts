import fc from 'fast-check';
import { RedisQueueClient } from '#queue';
import { PAYMENTS_QUEUE } from '#topology';
import { type Simulator, startSimulator } from '../../../apps/cli/src/simulator/simulator.js';
import { StoredKeysReader } from '../../../libs/payments/src/intake/stored-keys-reader.js';
import { useApps } from '../../support/apps.js';
import { COUNTER_KEY, NAMED_CLIENTS, SHOP_KEY, SUPPORT_KEY } from '../../support/keys.js';
import {
  aCharge,
  aPayment,
  postBatch,
  postPayment,
  untilStatus,
  WRONG_TOTALS,
} from '../../support/payments.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';

let simulator: Simulator;
beforeAll(async () => (simulator = await startSimulator()));
const servers = useServers();
const apps = useApps(servers, { env: () => ({ ...simulator.env, ...NAMED_CLIENTS }) });
afterAll(() => simulator.close());

const post = (body: unknown, key?: string) => postPayment(apps.gateway, body, key);
const queue = () => apps.gateway.get(RedisQueueClient);
const drained = () => queue().inspector.untilIdle(PAYMENTS_QUEUE);
const statusesOf = async (reference: unknown) => {
  await drained();
  const rows = await servers.database.query('SELECT status FROM payments WHERE payment_ref_no = ?', [
    reference,
  ]);
  return rows.map(({ status }) => status).sort();
};

async function wipeRedis() {
  await drained();
  await queue().command(PAYMENTS_QUEUE, 'FLUSHALL');
}

afterEach(async () => {
  jest.restoreAllMocks();
  expect(await servers.database.query(WRONG_TOTALS)).toEqual([]);
});

describe('a key that Redis has forgotten', () => {
  it('is charged once: another payment under it is rejected, and the first is still replayed', async () => {
    const charge = aCharge('pm_card_visa');
    const { id } = (await post(charge, 'order')).body;
    await untilStatus(apps.gateway, id, 'succeeded');
    await wipeRedis();

    const changed = { ...charge, metadata: { again: 'yes' } };
    const other = await post(changed, 'order');
    expect(other.status).toBe(202);
    expect(await untilStatus(apps.gateway, other.body.id, 'rejected')).toMatchObject({
      status_reason: 'idempotency_key_reused',
      amount_captured: '0.0000',
    });
    expect((await post(changed, 'order')).status).toBe(422);
    expect(await post(charge, 'order')).toMatchObject({
      body: { id },
      headers: { 'idempotent-replayed': 'true' },
    });
    expect(await statusesOf(charge.payment_ref_no)).toEqual(['rejected', 'succeeded']);
    expect([simulator.chargesOf(id), simulator.chargesOf(other.body.id)]).toEqual([1, 0]);
  });

  it('names the first of several plain pushes, even in one batch', async () => {
    const payment = aPayment({ idempotency_key: 'pushed' });
    const pushes = [1, 2, 1, 2, 3].map((amount) => JSON.stringify({ ...payment, amount }));
    await queue().command(PAYMENTS_QUEUE, 'RPUSH', PAYMENTS_QUEUE, ...pushes);
    expect(await statusesOf(payment.payment_ref_no)).toEqual(['recorded', 'rejected', 'rejected']);
    expect(
      await servers.database.count(
        'payments',
        `status = 'recorded' AND payment_ref_no = '${payment.payment_ref_no}' AND amount = 1`,
      ),
    ).toBe(1);
  });
});

describe('a batch that is resent after Redis has forgotten it', () => {
  it('is refused whole with a line inserted, replayed as it was, and extended at its end', async () => {
    const lines = [aPayment(), aPayment(), aPayment()];
    const first = await postBatch(apps.gateway, lines, 'payroll');
    await wipeRedis();

    const shifted = await postBatch(apps.gateway, [aPayment(), ...lines], 'payroll');
    expect(shifted).toMatchObject({ status: 422, body: { errors: [{ pointer: '/payments/0' }] } });
    const same = await postBatch(apps.gateway, lines, 'payroll');
    expect(same).toMatchObject({ body: first.body, headers: { 'idempotent-replayed': 'true' } });
    await postBatch(apps.gateway, [...lines, lines[2]], 'payroll');
    expect(await statusesOf(lines[2].payment_ref_no)).toEqual(['recorded', 'recorded']);
  });

  it('doubles no line, wherever lines are inserted, while the gateway cannot ask MySQL', async () => {
    jest.spyOn(apps.gateway.get(StoredKeysReader), 'read').mockResolvedValue(undefined);
    const insertions = fc.array(fc.record({ at: fc.nat(4), hasOwnKey: fc.boolean() }), {
      minLength: 1,
      maxLength: 3,
    });
    await fc.assert(
      fc.asyncProperty(insertions, fc.boolean(), async (inserted, lastHasOwnKey) => {
        const { payment_ref_no: key } = aPayment();
        const line = (amount: number) => aPayment({ payment_ref_no: key, amount });
        const lines = [
          line(1),
          line(2),
          line(3),
          { ...line(4), ...(lastHasOwnKey && { idempotency_key: `${key}+` }) },
        ];
        await postBatch(apps.gateway, lines, key);
        await wipeRedis();
        for (const [index, { at, hasOwnKey }] of inserted.entries()) {
          lines.splice(at, 0, aPayment(hasOwnKey ? { idempotency_key: `${key}/${index}` } : {}));
        }
        expect((await postBatch(apps.gateway, lines, key)).status).toBe(202);
        expect((await statusesOf(key)).filter((status) => status === 'recorded')).toHaveLength(4);
      }),
      { seed: 11, numRuns: 12 },
    );
  });
});

describe('clients', () => {
  const send = (key: string, method: string, path: string, body?: unknown) =>
    apps.gateway.request(method, path, { key, body, headers: { 'idempotency-key': '1001' } });

  it('have keys of their own, and an app sees only its own payments, queued or stored', async () => {
    await queue().inspector.pause(PAYMENTS_QUEUE);
    const payment = aPayment();
    const shop = (await send(SHOP_KEY, 'POST', '/payments', payment)).body.id;
    const counter = (await send(COUNTER_KEY, 'POST', '/payments', { ...payment, amount: 1 })).body.id;
    const whoSees = (path: string) =>
      Promise.all(
        [SHOP_KEY, COUNTER_KEY, SUPPORT_KEY].map(async (key) => (await send(key, 'GET', path)).status),
      );
    expect(await whoSees(`/payments/${shop}`)).toEqual([200, 404, 200]);
    await queue().inspector.resume(PAYMENTS_QUEUE);

    expect(await untilStatus(apps.gateway, shop, 'recorded')).toMatchObject({ client: 'shop' });
    expect(await untilStatus(apps.gateway, counter, 'recorded')).toMatchObject({ client: 'counter' });
    expect(await whoSees(`/payments/${counter}`)).toEqual([404, 200, 200]);
    expect(await whoSees(`/payments/${shop}/events`)).toEqual([200, 404, 200]);
  });
});

describe('payment_date', () => {
  it('is stored in UTC, and its spelling makes no other payment', async () => {
    const payment = aPayment();
    const spellings = ['2020-03-01T01:30:00+01:00', '2020-03-01 00:30:00.4Z', ' 2020-03-01t06:00+0530'];
    const ids = new Set<string>();
    for (const payment_date of spellings)
      ids.add((await post({ ...payment, payment_date }, 'dated')).body.id);
    expect(ids.size).toBe(1);
    const stored = await untilStatus(apps.gateway, [...ids][0], 'recorded');
    expect(stored.payment_date).toBe('2020-03-01T00:30:00.000Z');
    expect(Date.now() - Date.parse(stored.updated_at)).toBeLessThan(600_000);
  });

  it.each([
    ['with a zone', aPayment({ payment_date: '2020-03-01T00:30:00' })],
    ['with a zone', aPayment({ payment_date: '01/03/2020 00:30Z' })],
    ['in the future', aPayment({ payment_date: new Date(Date.now() + 3_600_000).toISOString() })],
    ['with a provider', aCharge('pm_card_visa', { payment_date: '2020-03-01T00:30:00Z' })],
  ])('is refused with "%s"', async (detail, payment) => {
    const { status, body } = await post(payment, 'bad date');
    expect([status, body.errors]).toEqual([
      400,
      [{ pointer: '/payment_date', detail: expect.stringContaining(detail) }],
    ]);
  });
});

describe('a card number as payment_method', () => {
  it('is refused by the gateway and not echoed', async () => {
    const { status, text } = await post(aCharge('4242 4242 4242 4242'), 'card');
    expect([status, text.includes('4242'), text.includes('card number')]).toEqual([400, false, true]);
  });

  it('is not echoed from a body that is not JSON', async () => {
    const { status, text } = await post('card=4242424242424242');
    expect([status, text.includes('4242'), text.includes('not valid JSON')]).toEqual([400, false, true]);
  });

  it('is taken out of the dead letter of a plain push, whatever is wrong with it', async () => {
    const charge = JSON.stringify(aCharge('4111111111111111'));
    const pushes = [
      [charge, 'never a card number'],
      [charge.slice(0, -1), 'not valid JSON'],
      [Buffer.from(charge.replace('{', '{"name":"José",'), 'latin1'), 'UTF-8'],
      ['4111 1111 1111 1111', 'not valid JSON'],
      [`[${charge}]`, 'must be a JSON object'],
      [JSON.stringify(aPayment({ card: { number: 4111111111111111 } })), 'card is not a known field'],
      [JSON.stringify(aPayment({ amount: -1, payment_ref_no: '5555555555554444' })), '5555555555554444'],
    ] as const;
    await queue().command(PAYMENTS_QUEUE, 'RPUSH', PAYMENTS_QUEUE, ...pushes.map(([body]) => body));
    const { letters } = await until(async () => {
      const page = await queue().inspector.deadLetters(PAYMENTS_QUEUE);
      return page.letters.length === pushes.length && page;
    });
    for (const [, shown] of pushes) expect(JSON.stringify(letters)).toContain(shown);
    expect(JSON.stringify(letters)).not.toMatch(/4111 ?1111/);
  });

  it('is not shown from a row that an earlier release stored', async () => {
    const payment = aPayment({ payment_method: 'x' });
    const { id } = (await post(payment)).body;
    await drained();
    await servers.database.query(
      `UPDATE payments SET payment_method = '5555555555554444' WHERE payment_method = 'x'`,
    );
    expect((await untilStatus(apps.gateway, id, 'recorded')).payment_method).toBe('[card number removed]');
  });
});
