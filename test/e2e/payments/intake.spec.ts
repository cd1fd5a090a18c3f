import fc from 'fast-check';
import { Database, Metrics } from '#platform';
import { QueueRecord, RedisQueueClient } from '#queue';
import { PAYMENTS_QUEUE } from '#topology';
import { useApps } from '../../support/apps.js';
import { ADMIN_KEY } from '../../support/keys.js';
import {
  aPayment,
  JOHN,
  postBatch,
  postPayment,
  untilStatus,
  whereId,
  WRONG_TOTALS,
} from '../../support/payments.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';

const servers = useServers();
const apps = useApps(servers);

const post = (body: unknown, key?: string) => postPayment(apps.gateway, body, key);
const get = (path: string) => apps.gateway.request('GET', path);
const queue = () => apps.gateway.get(RedisQueueClient);
const drained = () => queue().inspector.untilIdle(PAYMENTS_QUEUE);
const pushPlain = (...elements: (string | Buffer)[]) =>
  queue().command(PAYMENTS_QUEUE, 'RPUSH', PAYMENTS_QUEUE, ...elements);
const deadLetters = async () => (await queue().inspector.deadLetters(PAYMENTS_QUEUE)).letters;
const rawWith = (field: string, json: string) =>
  JSON.stringify(aPayment({ [field]: '@' })).replace('"@"', json);

async function rowsOf({ payment_ref_no }: { payment_ref_no: unknown }) {
  await drained();
  return servers.database.count('payments', `payment_ref_no = '${payment_ref_no}'`);
}

async function forgetKeys() {
  await drained();
  await queue().inspector.advanceClock(25 * 3_600_000);
}

afterEach(async () => {
  await queue().inspector.discard(PAYMENTS_QUEUE, { all: true });
  expect(await servers.database.query(WRONG_TOTALS)).toEqual([]);
});

describe('a new deployment', () => {
  const servers = useServers({ each: true });
  const apps = useApps(servers);

  it('stores the first three payments as rows 1 to 3', async () => {
    const mary = {
      first_name: 'MARY',
      last_name: 'SMITH',
      payment_mode: 'CHEQUE',
      payment_ref_no: '985',
      amount: 985.65,
    };
    const ann = {
      first_name: 'ANN',
      last_name: 'JACOBS',
      payment_mode: 'PAYPAL',
      payment_ref_no: 'ABC-XYZ',
      amount: 15.25,
    };
    const before = Math.floor(Date.now() / 1000) * 1000;
    for (const payment of [JOHN, mary, ann]) {
      const { status, headers, body } = await postPayment(apps.gateway, payment);
      expect(status).toBe(202);
      expect(body).toEqual({
        id: expect.any(String),
        status: 'queued',
        message: 'Payment details accepted successfully',
      });
      expect((await apps.gateway.request('GET', headers.location)).body.id).toBe(body.id);
    }
    await apps.gateway.get(RedisQueueClient).inspector.untilIdle(PAYMENTS_QUEUE);
    const rows = await servers.database.query('SELECT * FROM payments ORDER BY payment_id');
    expect(rows).toMatchObject([
      { ...JOHN, payment_id: '1', amount: '5000.2500', status: 'recorded', currency: null },
      { ...mary, payment_id: '2', amount: '985.6500' },
      { ...ann, payment_id: '3', amount: '15.2500' },
    ]);
    expect(Date.parse(`${rows[0].payment_date}Z`)).toBeGreaterThanOrEqual(before);
    expect(Date.parse(`${rows[0].payment_date}Z`)).toBeLessThanOrEqual(Date.now());
  });

  it('uses up no row number for the probes of its storage', async () => {
    for (let count = 0; count < 4; count++) {
      await apps.processor.get(Database).checkWritable();
      await postPayment(apps.gateway, aPayment());
      await apps.gateway.get(RedisQueueClient).inspector.untilIdle(PAYMENTS_QUEUE);
    }
    const rows = await servers.database.query('SELECT payment_id FROM payments ORDER BY payment_id');
    expect(rows.map(({ payment_id }) => payment_id)).toEqual(['1', '2', '3', '4']);
  });
});

describe('POST /payments', () => {
  it.each([
    ['payment_ref_no', '985', '985'],
    ['payment_ref_no', '"0985"', '0985'],
    ['payment_method', '"cheque"', 'cheque'],
    ['payment_ref_no', '12345678901234567890123', '12345678901234567890123'],
    ['amount', '"9999999999999.9999"', '9999999999999.9999'],
    ['amount', '1.5e2', '150.0000'],
    ['amount', '5.10000000000000000000', '5.1000'],
    ['currency', '"eur"', 'EUR'],
    ['currency', 'null', null],
    ['metadata', '[]', null],
    ['first_name', `"${'😀'.repeat(50)}"`, '😀'.repeat(50)],
    ['last_name', String.raw`"O'Neil\\'); -- ? :x"`, String.raw`O'Neil\'); -- ? :x`],
    ['metadata', '{"order":"7","é":""}', { order: '7', é: '' }],
  ])('takes %s %s', async (field, json, shown) => {
    const { body } = await post(rawWith(field, json));
    expect((await untilStatus(apps.gateway, body.id, 'recorded'))[field]).toEqual(shown);
  });

  it('gives back any text as it was sent', async () => {
    const text = (maxLength: number) =>
      fc.string({ unit: 'binary', minLength: 1, maxLength }).filter((s) => s.trim() !== '');
    const fields = fc.record({
      first_name: text(50),
      last_name: text(50),
      payment_mode: text(255),
      payment_ref_no: text(255),
    });
    const payments = fc.sample(fields, { seed: 7, numRuns: 200 });
    await postBatch(
      apps.gateway,
      payments.map((payment) => ({ ...payment, amount: 1, currency: 'NOK' })),
    );
    await drained();
    expect((await get('/payments?currency=NOK&limit=200')).body.data.reverse()).toMatchObject(payments);
  });

  it.each([
    ['first_name', `"${'a'.repeat(51)}"`, /at most 50/],
    ['first_name', `"${'❤️'.repeat(26)}"`, /at most 50/],
    ['first_name', '"\\ud83d"', /Unicode/],
    ['first_name', '" "', /blank/],
    ['last_name', '7', /string/],
    ['last_name', 'null', /required/],
    ['payment_mode', '["CASH"]', /string/],
    ['payment_ref_no', '1.5', /string or an integer/],
    ['amount', '1.00005', /4 decimals/],
    ['amount', '1.00000000000000000001', /4 decimals/],
    ['amount', '9999999999999.9999', /send it as a string/],
    ['amount', '1e999', /send it as a string/],
    ['amount', '0', /above zero/],
    ['amount', '{"value":"5","isLosslessNumber":true}', /number or a decimal string/],
    ['currency', '"EURO"', /ISO 4217/],
    ['metadata', '{"a":1}', /"a" must be a string/],
    ['metadata', '["a"]', /object of strings/],
    ['provider', '"stripe"', /no provider is set up/],
    ['ammount', '5', /ammount is not a known field/],
  ])('refuses %s %s', async (field, json, detail) => {
    const payment = rawWith(field, json);
    const { enqueued } = await queue().inspector.stats(PAYMENTS_QUEUE);
    const { status, headers, body } = await post(payment);
    expect([status, headers['content-type']]).toEqual([
      400,
      expect.stringContaining('application/problem+json'),
    ]);
    expect(body.errors[0]).toEqual({ pointer: `/${field}`, detail: expect.stringMatching(detail) });
    expect(await queue().inspector.stats(PAYMENTS_QUEUE)).toMatchObject({ enqueued });
  });

  it.each([
    ['malformed JSON', '{"first_name": ', 400, /JSON/],
    ['no object', '[]', 400, /object/],
    ['no fields', '{}', 400, /first_name is required/],
    ['deep nesting', rawWith('metadata', '['.repeat(1e5) + ']'.repeat(1e5)), 400, /nest|deep/],
    ['a body past the limit', rawWith('payment_mode', `"${'x'.repeat(9e6)}"`), 413, /large|limit/],
  ])('refuses %s', async (_name, text, status, cause) => {
    expect(await post(text)).toMatchObject({ status, text: expect.stringMatching(cause) });
  });
});

describe('an idempotency key', () => {
  it('gives one id and one row however the payment and the key are spelled', async () => {
    const payment = aPayment({
      first_name: 'José',
      amount: 5.1,
      currency: 'usd',
      metadata: { a: '1', b: '2' },
    });
    const first = await post(payment, 'a "key"');
    const respelled = {
      ...payment,
      first_name: 'José'.normalize('NFD'),
      amount: '5.10',
      currency: 'USD',
      metadata: { b: '2', a: '1' },
      provider: null,
    };
    const again = await apps.gateway.request('POST', '/payments', {
      body: Object.fromEntries(Object.entries(respelled).reverse()),
      headers: { 'idempotency-key': String.raw`"a \"key\""` },
      key: ADMIN_KEY,
    });
    expect(first.headers['idempotent-replayed']).toBeUndefined();
    expect(again).toMatchObject({
      status: 202,
      text: first.text,
      headers: { 'idempotent-replayed': 'true' },
    });
    expect(await rowsOf(payment)).toBe(1);
  });

  it('yields the ids that earlier releases stored', async () => {
    expect((await post(JOHN, 'order-1')).body.id).toBe('pay_0bafe22156d2698c143b86048fe6b0d47cef8ebe');
  });

  it('lets one of many requests at once be the first', async () => {
    const payment = aPayment();
    const { registry } = apps.gateway.get(Metrics);
    registry.resetMetrics();
    const answers = await Promise.all(Array.from({ length: 20 }, () => post(payment, 'at once')));
    expect(await registry.metrics()).toMatch(/payments_accepted_total 1$[^]*payments_replayed_total 19$/m);
    expect(answers.filter(({ headers }) => !headers['idempotent-replayed'])).toHaveLength(1);
    expect(await rowsOf(payment)).toBe(1);
  });

  it('refuses another payment for a day, but not under a key in another letter case', async () => {
    const payment = aPayment();
    await post(payment, 'taken');
    await drained();
    await queue().inspector.advanceClock(23.9 * 3_600_000);
    expect((await post({ ...payment, amount: 1 }, 'taken')).status).toBe(422);
    expect((await post({ ...payment, amount: 1 }, 'Taken')).status).toBe(202);
    expect(await rowsOf(payment)).toBe(2);
  });

  it('still makes one row once Redis has forgotten it', async () => {
    const payment = aPayment();
    const { id } = (await post(payment, 'old')).body;
    await forgetKeys();
    const late = await until(async () => {
      const answer = await post(payment, 'old');
      return !answer.headers['idempotent-replayed'] && answer;
    });
    expect(late.body.id).toBe(id);
    expect(await rowsOf(payment)).toBe(1);
  });

  it.each(['', '""', 'k'.repeat(256)])('is refused as %j', async (key) => {
    expect(await post(aPayment(), key)).toMatchObject({
      status: 400,
      text: expect.stringContaining('Idempotency-Key'),
    });
  });

  it('is optional: two equal payments without one are two rows', async () => {
    const payment = aPayment();
    await Promise.all([post(payment), post(payment)]);
    expect(await rowsOf(payment)).toBe(2);
  });
});

describe('POST /payments/batch', () => {
  const batch = (payments: unknown[], key?: string) => postBatch(apps.gateway, payments, key);

  it('takes 1,000 in order, and the header keys them by position', async () => {
    const payment = aPayment();
    const payments = Array.from({ length: 1000 }, (_, index) => ({ ...payment, amount: (index % 500) + 1 }));
    const first = await batch(payments, 'batch-1');
    expect(await batch(payments, 'batch-1')).toMatchObject({
      status: 202,
      text: first.text,
      headers: { 'idempotent-replayed': 'true' },
    });
    expect(await rowsOf(payment)).toBe(1000);
    expect((await get(`/payments/${first.body.payments[777].id}`)).body.amount).toBe('278.0000');
  });

  it('shares keys with single requests, and with itself', async () => {
    const payment = aPayment();
    const { id } = (await post(payment, Buffer.from('clé').toString('latin1'))).body;
    const twin = { ...payment, idempotency_key: 'twin' };
    const { body } = await batch([{ ...payment, idempotency_key: 'clé' }, twin, twin]);
    expect(body.payments).toEqual([{ id, status: 'queued' }, body.payments[2], body.payments[1]]);
    expect(await rowsOf(payment)).toBe(2);
  });

  it('accepts none if one is invalid or conflicts, and points at it', async () => {
    const good = aPayment();
    await post(aPayment(), 'in use');
    const refusals = [
      await batch([good, { ...good, amount: -1 }]),
      await batch([good, null]),
      await batch([good, { ...good, idempotency_key: 'in use' }]),
      await batch([1, 2].map((amount) => ({ ...good, amount, idempotency_key: 'both' }))),
      await batch([]),
      await batch(Array(1001).fill(good)),
    ];
    expect(refusals.map(({ status, body }) => [status, body.errors[0].pointer])).toEqual([
      [400, '/payments/1/amount'],
      [400, '/payments/1'],
      [422, '/payments/1/idempotency_key'],
      [422, '/payments/1/idempotency_key'],
      [400, '/payments'],
      [400, '/payments'],
    ]);
    expect(await rowsOf(good)).toBe(0);
  });
});

describe('the processor', () => {
  it('shows a payment as queued from the 202 on, and no other id', async () => {
    await queue().inspector.pause(PAYMENTS_QUEUE);
    const { id } = (await post(aPayment())).body;
    const neighbour = id.slice(0, -1) + (id.endsWith('0') ? '1' : '0');
    expect((await get(`/payments/${id}`)).body).toEqual({ id, status: 'queued' });
    expect((await get(`/payments/${id}/events`)).body).toEqual({ data: [] });
    for (const unknown of [neighbour, `pay_${'0'.repeat(40)}`, '1']) {
      expect((await get(`/payments/${unknown}`)).status).toBe(404);
    }
    await queue().inspector.resume(PAYMENTS_QUEUE);
    await untilStatus(apps.gateway, id.toUpperCase(), 'recorded');
  });

  it('parks the one payment of 500 that MySQL refuses, and stores it on replay', async () => {
    await servers.database.query(`ALTER TABLE payments ADD CONSTRAINT picky CHECK (last_name <> 'REFUSED')`);
    const payment = aPayment();
    const payments = Array.from({ length: 500 }, (_, index) => ({
      ...payment,
      last_name: index === 321 ? 'REFUSED' : 'DOE',
    }));
    const { id } = (await postBatch(apps.gateway, payments)).body.payments[321];
    await untilStatus(apps.gateway, id, 'parked');
    expect(await rowsOf(payment)).toBe(499);
    expect(await deadLetters()).toMatchObject([{ error: { message: expect.stringContaining('picky') } }]);

    await servers.database.query('ALTER TABLE payments DROP CONSTRAINT picky');
    await queue().inspector.replay(PAYMENTS_QUEUE, { all: true });
    await untilStatus(apps.gateway, id, 'recorded');
    expect(await servers.database.count('payments', whereId(id))).toBe(1);
  });

  it('stores each plain push once, and makes dead letters of invalid ones', async () => {
    const payment = aPayment();
    const good = JSON.stringify(payment);
    const invalid = [
      rawWith('amount', '1.00000000000000000001'),
      rawWith('extra', '1'),
      'hello',
      '[1]',
      Buffer.of(255),
    ];
    await pushPlain(good, ...invalid, good, `\uFEFF${good}\r\n`);
    await until(async () => (await deadLetters()).length === invalid.length);
    expect(await rowsOf(payment)).toBe(3);
    expect((await deadLetters()).map(({ error }) => error.message)).toEqual(
      expect.arrayContaining([
        expect.stringMatching(/4 decimals/),
        expect.stringMatching(/extra is not a known/),
      ]),
    );
  });

  it('gives a plain push with a key the id that the gateway would give', async () => {
    const payment = aPayment();
    const keyed = JSON.stringify({ ...payment, idempotency_key: 'pushed' });
    await pushPlain(keyed, keyed);
    await until(async () => (await rowsOf(payment)) > 0);
    expect((await post(payment, 'pushed')).status).toBe(202);
    expect(await rowsOf(payment)).toBe(1);
  });

  it('validates what another application emits', async () => {
    const payment = aPayment();
    await queue().enqueueAll(PAYMENTS_QUEUE, [payment, { ...payment, amount: '1.00005' }]);
    expect(await rowsOf(payment)).toBe(1);
    expect(await deadLetters()).toHaveLength(1);
  });

  it('leaves a message of a later version for a newer replica', async () => {
    const id = 'a'.repeat(24);
    await queue().enqueue(PAYMENTS_QUEUE, new QueueRecord([2, 'new'], { id, fingerprint: 'b'.repeat(16) }));
    await until(async () => (await queue().inspector.stats(PAYMENTS_QUEUE)).delayed === 1);
    expect(await deadLetters()).toEqual([]);
    await queue().cancel(PAYMENTS_QUEUE, id);
  });
});
