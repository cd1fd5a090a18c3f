import { Controller } from '@nestjs/common';
import { Ctx, EventPattern, Payload } from '@nestjs/microservices';
import { Database, settle } from '#platform';
import { PermanentError, QueueContext, RedisQueueClient } from '#queue';
import {
  PAYMENT_EVENTS_EXCHANGE,
  OPERATION_REQUESTS_QUEUE,
  PAYMENTS_QUEUE,
  REDACTIONS_QUEUE,
} from '#topology';
import { type PaymentEvent, PaymentStore } from '#payments';
import { type Simulator, startSimulator } from '../../../apps/cli/src/simulator/simulator.js';
import { PaymentStateReader } from '../../../libs/payments/src/operations/state/payment-state-reader.js';
import { useApps } from '../../support/apps.js';
import { NAMED_CLIENTS, SUPPORT_KEY } from '../../support/keys.js';
import {
  acceptPayment,
  aCharge,
  aPayment,
  postPayment,
  readEventLog,
  untilStatus,
  whereId,
  WRONG_TOTALS,
} from '../../support/payments.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';

const PAYER = 'Zebulon';
const received: PaymentEvent[] = [];
let isBroken: boolean;
beforeEach(() => {
  isBroken = true;
  received.length = 0;
});

/** While it is broken, one event of a charge is a dead letter and the others are delayed. */
@Controller()
class Mirror {
  @EventPattern<string>('mirror', { exchange: PAYMENT_EVENTS_EXCHANGE })
  handle(@Payload() event: PaymentEvent, @Ctx() context: QueueContext) {
    if (!isBroken) received.push(event);
    else if (event.sequence === 0) throw new PermanentError('Not now');
    else context.snooze(3_600_000);
  }
}

let simulator: Simulator;
beforeAll(async () => (simulator = await startSimulator()));
const servers = useServers({ each: true });
const apps = useApps(servers, {
  env: () => ({ ...simulator.env, ...NAMED_CLIENTS }),
  processor: { controllers: [Mirror] },
});
afterAll(() => simulator.close());

const queue = () => apps.gateway.get(RedisQueueClient);
const redact = (id: string, options = {}) =>
  apps.gateway.request('POST', `/admin/payments/${id}/redact`, {
    headers: { prefer: 'wait=20' },
    ...options,
  });

/** The tables and Redis keys in which the payer's name stands, in any letter case. */
async function copies(): Promise<string[]> {
  const found: string[] = [];
  const check = (place: string, values: unknown[]) =>
    values.some((value) => new RegExp(PAYER, 'i').test(String(value))) && found.push(place);
  await apps.gateway.get(Database).run(async (manager) => {
    for (const [table] of (await manager.query('SHOW TABLES')).map(Object.values)) {
      check(table, (await manager.query(`SELECT * FROM ${table}`)).flatMap(Object.values));
    }
  });
  const run = (...[name, key, ...args]: string[]) => queue().command<any>(key, name, key, ...args);
  for (const key of await run('KEYS', '*')) {
    const read = { list: ['LRANGE', key, '0', '-1'], hash: ['HVALS', key], string: ['GET', key] }[
      (await run('TYPE', key)) as string
    ];
    if (read) check(key, [await run(...read)]);
  }
  return found;
}

const untilNoCopies = () => until(async () => (expect(await copies()).toEqual([]), true));

it('erases the payer from MySQL and Redis, and neither a resend nor a replay brings the payer back', async () => {
  await queue().bind(PAYMENT_EVENTS_EXCHANGE, 'idle');
  await queue().bind(PAYMENT_EVENTS_EXCHANGE, 'plain', { plain: true });
  // This much metadata is stored apart from its message.
  const bulk = Object.fromEntries(Array.from({ length: 45 }, (_, key) => [`k${key}`, '"'.repeat(500)]));
  const payment = aPayment({ payer_name: PAYER, last_name: PAYER, metadata: { ...bulk, who: PAYER } });
  const charge = aCharge('pm_card_visa', {
    first_name: PAYER,
    return_url: `https://shop.example/?name=${PAYER}`,
  });
  const ids = [
    (await postPayment(apps.gateway, payment, 'cash')).body.id,
    (await postPayment(apps.gateway, charge, 'card')).body.id,
  ];
  await untilStatus(apps.gateway, ids[1], 'succeeded');
  await apps.gateway.request('POST', `/payments/${ids[1]}/refunds`, {
    headers: { 'idempotency-key': 'refund', prefer: 'wait=20' },
    body: { amount: 1, reason: `${PAYER} called`, metadata: { who: PAYER } },
  });
  const { events } = await readEventLog(apps.gateway);
  expect(events.at(-1)!.type).toBe('refund.succeeded');
  await until(async () => {
    const { dead, delayed } = await queue().inspector.stats('mirror');
    return dead + delayed === events.length;
  });
  expect(await copies()).toEqual(
    expect.arrayContaining([
      'payments',
      'event_log',
      'idle',
      'plain',
      '{idle}:bodies',
      '{mirror}:letters',
      '{mirror}:delayed',
    ]),
  );

  expect((await redact(ids[0], { key: SUPPORT_KEY })).status).toBe(403);
  for (const id of ids) {
    const { status, body } = await redact(id);
    expect([status, body]).toMatchObject([
      200,
      { first_name: null, last_name: null, metadata: null, payment_method: null },
    ]);
  }
  await queue().inspector.untilIdle(REDACTIONS_QUEUE, { includeDelayed: true });
  await untilNoCopies();

  isBroken = false;
  await queue().inspector.replay('mirror', { all: true });
  await queue().inspector.advanceClock(25 * 3_600_000);
  await postPayment(apps.gateway, payment, 'cash');
  await queue().inspector.untilIdle([PAYMENTS_QUEUE, 'mirror']);
  const byId = (list: any[]) => Object.fromEntries(list.map((event) => [event.id, event]));
  expect(byId(received)).toEqual(byId((await readEventLog(apps.gateway)).events));
  expect(received.map(({ data }) => data.amount).sort()).toEqual(
    events.map(({ data }) => data.amount).sort(),
  );
  expect(await copies()).toEqual([]);
  expect(await servers.database.query(WRONG_TOTALS)).toEqual([]);
});

it('takes payer_name in place of both names, and erases it', async () => {
  const company = aPayment({ first_name: undefined, last_name: null, payer_name: `${PAYER} Ltd` });
  const { id } = (await postPayment(apps.gateway, company)).body;
  expect(await untilStatus(apps.gateway, id, 'recorded')).toMatchObject({
    first_name: null,
    last_name: null,
    payer_name: `${PAYER} Ltd`,
  });
  const { body } = await postPayment(apps.gateway, { ...company, payer_name: null });
  expect(body.errors.map(({ pointer }: any) => pointer)).toEqual(['/first_name', '/last_name']);

  expect((await redact(id)).body.payer_name).toBeNull();
  await untilNoCopies();
});

it('keeps the payment method of a pending charge, and erases it once the charge has ended', async () => {
  const id = await acceptPayment(apps.gateway, aCharge('pm_processing_forever', { last_name: PAYER }));
  await settle();
  expect((await redact(id)).body).toMatchObject({ last_name: null, payment_method: 'pm_processing_forever' });

  await servers.database.query(`UPDATE payments SET status = 'failed' WHERE ${whereId(id)}`);
  // A repeat of the redaction that read the row before has to end first, or it would snooze from the new time.
  await settle();
  await queue().inspector.advanceClock(3_600_000);
  await settle();
  expect((await apps.gateway.request('GET', `/payments/${id}`)).body.payment_method).toBeNull();
});

it('erases a payment that is still queued as soon as it is stored', async () => {
  await queue().inspector.pause(PAYMENTS_QUEUE);
  const { id } = (await postPayment(apps.gateway, aPayment({ last_name: PAYER }))).body;
  expect(await redact(id, { headers: { prefer: 'wait=0.1' } })).toMatchObject({ status: 202, body: { id } });
  await queue().inspector.resume(PAYMENTS_QUEUE);
  await until(async () => (await untilStatus(apps.gateway, id, 'recorded')).redacted_at);
  await untilNoCopies();
});

const untilDead = (name: string, count: number) =>
  until(async () => (await queue().inspector.stats(name)).dead === count);

it('erases a parked payment in its dead letter, leaves an equal one alone, and still stores both', async () => {
  const insert = jest.spyOn(apps.processor.get(PaymentStore), 'insert');
  insert.mockRejectedValue(new PermanentError('Not now'));
  const bulk = Object.fromEntries(Array.from({ length: 45 }, (_, key) => [`k${key}`, '"'.repeat(500)]));
  const payment = aPayment({ last_name: PAYER, amount: '12.34', metadata: { ...bulk, who: PAYER } });
  const ids = [
    (await postPayment(apps.gateway, payment)).body.id,
    (await postPayment(apps.gateway, payment)).body.id,
  ];
  await untilDead(PAYMENTS_QUEUE, 2);
  insert.mockRestore();

  const withPayer = async () =>
    (await queue().inspector.deadLetters(PAYMENTS_QUEUE)).letters.filter(({ preview }) =>
      preview.includes(PAYER),
    );
  const noWait = { headers: { prefer: 'wait=0.1' } };
  expect(await redact(ids[0], noWait)).toMatchObject({ status: 202, body: { status: 'parked' } });
  await until(async () => (await withPayer()).length < 2);
  expect(await withPayer()).toEqual([expect.objectContaining({ id: ids[1].slice(4, 28) })]);
  await redact(ids[1], noWait);
  await untilNoCopies();

  await queue().inspector.replay(PAYMENTS_QUEUE, { all: true });
  for (const id of ids) {
    await until(async () => (await untilStatus(apps.gateway, id, 'recorded')).redacted_at);
    expect(await untilStatus(apps.gateway, id, 'recorded')).toMatchObject({
      last_name: null,
      amount: '12.3400',
    });
  }
});

it('erases what operators typed from the audit record, and keeps who did what', async () => {
  const { id } = (await postPayment(apps.gateway, aPayment({ last_name: PAYER }))).body;
  await untilStatus(apps.gateway, id, 'recorded');
  const path = `/admin/payments/${id.toUpperCase()}/resolve`;
  for (const reason of [`${PAYER} phoned`, PAYER.repeat(400)]) {
    await apps.gateway.request('POST', path, { body: { status: 'failed', reason } });
  }
  await apps.gateway.request('GET', `/admin/payments/search?q=${PAYER}`);
  await apps.gateway.request('GET', `/admin/payments/export?name=${PAYER}&metadata[who]=${PAYER}`);
  await settle();
  expect(await copies()).toContain('audit_entries');

  await redact(id);
  await untilNoCopies();
  const { data } = (await apps.gateway.request('GET', '/admin/audit')).body;
  expect(
    data
      .filter((entry: any) => entry.path === path)
      .map(({ body }: any) => body)
      .sort(),
  ).toEqual(['"[erased]"', '{"status":"failed","reason":"[erased]"}']);
});

it('erases the refunds that were asked for but had no row yet, dead or waiting', async () => {
  const { id } = (await postPayment(apps.gateway, aPayment({ amount: 10 }))).body;
  await untilStatus(apps.gateway, id, 'recorded');
  const refund = (key: string) =>
    apps.gateway.request('POST', `/payments/${id}/refunds`, {
      headers: { 'idempotency-key': key },
      body: { amount: 1, reason: `${PAYER} called`, metadata: { who: PAYER } },
    });
  const read = jest.spyOn(apps.processor.get(PaymentStateReader), 'read');
  read.mockRejectedValue(new PermanentError('Not now'));
  await refund('dead');
  await untilDead(OPERATION_REQUESTS_QUEUE, 1);
  read.mockRestore();
  await queue().inspector.pause(OPERATION_REQUESTS_QUEUE);
  await refund('waiting');

  await redact(id);
  await queue().inspector.resume(OPERATION_REQUESTS_QUEUE);
  // A search for copies can miss one that is moving from Redis to MySQL, so the redaction has to end first.
  await queue().inspector.untilIdle(REDACTIONS_QUEUE, { includeDelayed: true, timeout: 30_000 });
  await untilNoCopies();
  await queue().inspector.replay(OPERATION_REQUESTS_QUEUE, { all: true });
  await until(async () => (await untilStatus(apps.gateway, id, 'recorded')).amount_refunded === '2.0000');
  expect(await copies()).toEqual([]);
});
