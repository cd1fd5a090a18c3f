import type { TestingModuleBuilder } from '@nestjs/testing';
import { type PaymentProvider, type ProviderAnswer, Providers } from '#payments';
import { Metrics } from '#platform';
import { RedisQueueClient } from '#queue';
import { chargesQueue, PAYMENT_EVENTS_EXCHANGE, PAYMENT_RESOLUTIONS_QUEUE } from '#topology';
import { bootGateway, bootProcessor, migrateDatabase, type TestGateway } from '../../support/apps.js';
import {
  acceptPayment,
  aCharge,
  aPayment,
  postBatch,
  timelineOf,
  untilStatus,
  whereId,
  WRONG_TOTALS,
} from '../../support/payments.js';
import { startProxy } from '../../support/tcp-proxy.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';

const HOUR = 3_600_000;

/** A provider whose answers a test sets for each payment method, and which notes each call. */
class Bank implements PaymentProvider {
  readonly calls: { call: string; id: string; at: number }[] = [];
  readonly answers = new Map<string, () => ProviderAnswer | Promise<ProviderAnswer>>();

  constructor(
    readonly name: string,
    readonly keyLifetimeMs: number,
  ) {}

  charge: PaymentProvider['charge'] = (charge) => this.answer('charge', charge.id, charge.paymentMethod);
  check: PaymentProvider['check'] = (charge) => this.answer('check', charge.id, charge.paymentMethod);

  callsOf(id: string) {
    return this.calls.filter((call) => call.id === id).map(({ call }) => call);
  }

  private async answer(call: string, id: string, method: string) {
    this.calls.push({ call, id, at: Date.now() });
    return this.answers.get(method)?.() ?? ({ status: method } as ProviderAnswer);
  }
}

const bank = new Bank('bank', 2 * HOUR);
const keyless = new Bank('keyless', 0);
const slow = new Bank('slow', HOUR);
const limited = new Bank('limited', HOUR);

const servers = useServers();
const log: string[] = [];
let gateway: TestGateway;
let processor: Awaited<ReturnType<typeof bootProcessor>>;
let mysqlProxy: Awaited<ReturnType<typeof startProxy>>;

beforeAll(async () => {
  const customize = (builder: TestingModuleBuilder) =>
    builder.overrideProvider(Providers).useValue(new Providers([bank, keyless, slow, limited]));
  await migrateDatabase(servers.env);
  mysqlProxy = await startProxy(servers.env.DATABASE_URL);
  gateway = await bootGateway(servers.env, { customize });
  // No check comes by itself: the tests move the queue's clock.
  const settings = {
    STATUS_CHECK_DELAY_MS: '60000',
    PROVIDER_CONCURRENCY_SLOW: '3',
    PROVIDER_RATE_LIMIT_LIMITED: '5',
  };
  processor = await bootProcessor(
    { ...servers.env, ...settings, DATABASE_URL: mysqlProxy.url },
    { customize, log: (line) => log.push(line) },
  );
  await queue().bind(PAYMENT_EVENTS_EXCHANGE, 'watcher', { plain: true });
});

afterAll(async () => {
  await Promise.all([gateway.close(), processor.close()]);
  await mysqlProxy.close();
});

afterEach(async () => expect(await servers.database.query(WRONG_TOTALS)).toEqual([]));

const queue = () => gateway.get(RedisQueueClient);
const idle = () =>
  queue().inspector.untilIdle(['payments', ...[bank, keyless].map(({ name }) => chargesQueue(name))]);
const act = (id: string, action: string, body?: object) =>
  gateway.request('POST', `/admin/payments/${id}/${action}`, { body });

async function charge(method: string, provider = bank) {
  const id = await acceptPayment(gateway, aCharge(method, { provider: provider.name }));
  await until(() => provider.callsOf(id).length > 0);
  await idle();
  return id;
}

async function pass(ms: number) {
  await queue().inspector.advanceClock(ms);
  await idle();
}

function backdate(id: string, hours: number) {
  return servers.database.query(
    `UPDATE payments SET charge_started_at = charge_started_at - INTERVAL ${hours} HOUR WHERE ${whereId(id)}`,
  );
}

async function eventsOf(id: string) {
  const all = (await queue().command('watcher', 'LRANGE', 'watcher', 0, -1)) as string[];
  const events = all.map((event) => JSON.parse(event)).filter(({ data }) => data.id === id);
  return [...new Map(events.map((event) => [JSON.stringify(event), event])).values()];
}

it('checks on a delay that doubles, puts each call on the timeline, and stops at the outcome', async () => {
  bank.answers.set('flaky', () => Promise.reject(new TypeError('https://bank.example/?secret=1')));
  const id = await charge('flaky');
  const callsAfter = async (seconds: number) => (await pass(seconds * 1000), bank.callsOf(id).length);
  expect([await callsAfter(30), await callsAfter(31), await callsAfter(90)]).toEqual([1, 2, 2]);

  bank.answers.set('flaky', () => ({ status: 'succeeded', providerId: 'T-1' }));
  expect([await callsAfter(31), await callsAfter(3600)]).toEqual([3, 3]);
  const timeline = await timelineOf(gateway, id);
  expect(timeline).toMatchObject([
    { type: 'status', status: 'pending', by: 'intake' },
    { type: 'charge_started' },
    { call: 'charge', outcome: 'unknown', reason: 'TypeError' },
    { call: 'check', outcome: 'unknown' },
    { call: 'check', outcome: 'succeeded' },
    { type: 'provider_id', provider_id: 'T-1' },
    { type: 'status', from: 'pending', status: 'succeeded', by: 'provider' },
  ]);
  expect(log.map((line) => JSON.parse(line))).toContainEqual(
    expect.objectContaining({ payment_id: id, call: 'charge', reason: 'TypeError' }),
  );
  expect(log.join()).not.toContain('secret');
  expect((await processor.get(Metrics).registry.metrics()).split('\n')).toEqual(
    expect.arrayContaining([
      'paybelt_payments_stored_total 1',
      'paybelt_payment_transitions_total{status="succeeded"} 1',
      'paybelt_provider_call_duration_seconds_count{provider="bank",call="check",outcome="unknown"} 1',
    ]),
  );
  expect(await eventsOf(id)).toMatchObject([
    { id: timeline[0].event_id, type: 'payment.pending', data: { status: 'pending' } },
    {
      id: timeline[6].event_id,
      type: 'payment.succeeded',
      data: (await gateway.request('GET', `/payments/${id}`)).body,
    },
  ]);
});

it('sends a charge that was never received again, but only while the provider knows its key', async () => {
  const [id, once] = [await charge('never_received'), await charge('never_received', keyless)];
  await pass(HOUR);
  expect(bank.callsOf(id)).toEqual(['charge', 'check', 'charge']);
  await backdate(id, 2);
  await pass(HOUR);
  expect(bank.callsOf(id)).toEqual(['charge', 'check', 'charge', 'check']);
  expect(keyless.callsOf(once)).toEqual(['charge', 'check', 'check']);
});

it('sends no charge from a dead letter that is replayed after the key has run out', async () => {
  const id = await charge('never_received');
  await servers.database.query(`UPDATE payments SET provider = 'gone' WHERE ${whereId(id)}`);
  await until(
    async () => (await pass(HOUR), (await queue().lookup(chargesQueue('bank'), id))?.state === 'dead'),
  );
  await servers.database.query(`UPDATE payments SET provider = 'bank' WHERE ${whereId(id)}`);
  await backdate(id, 3);
  await queue().inspector.replay(chargesQueue('bank'), { all: true });
  await idle();
  expect(bank.callsOf(id)).toEqual(['charge', 'check']);
});

it('ends in needs_review and never in failed, and one re-check for many asks can still settle it', async () => {
  bank.answers.set('late', () => ({ status: 'nonsense' }) as never);
  const id = await charge('late');
  await backdate(id, 24);
  await pass(HOUR);
  await untilStatus(gateway, id, 'needs_review');
  await pass(HOUR);
  expect((await gateway.request('GET', '/payments?status=needs_review')).body.data).toMatchObject([{ id }]);
  expect(await processor.get(Metrics).registry.metrics()).toContain(
    'paybelt_payments_awaiting_outcome{status="needs_review"} 1',
  );

  bank.answers.set('late', () => ({ status: 'failed', reason: 'no funds' }));
  await queue().inspector.pause(chargesQueue('bank'));
  for (let ask = 0; ask < 5; ask++) expect((await act(id, 'recheck')).status).toBe(202);
  await queue().inspector.resume(chargesQueue('bank'));
  await pass(1000);
  expect(bank.callsOf(id)).toEqual(['charge', 'check', 'check']);

  bank.answers.set('late', () => ({ status: 'succeeded' }));
  await act(id, 'recheck');
  await pass(1000);
  expect((await eventsOf(id)).map(({ data }) => data.status)).toEqual([
    'pending',
    'needs_review',
    'failed',
    'succeeded',
  ]);
  expect((await act(id, 'recheck')).status).toBe(409);
});

it('lets an operator resolve with a reason, which a late failure does not undo', async () => {
  let answer!: (answer: ProviderAnswer) => void;
  bank.answers.set('held', () => new Promise((resolve) => (answer = resolve)));
  const id = await acceptPayment(gateway, aCharge('held', { provider: 'bank' }));
  await until(() => answer);
  expect((await act(id, 'resolve', { status: 'succeeded' })).status).toBe(400);
  expect((await act(id, 'resolve', { status: 'succeeded', reason: 'On the statement' })).status).toBe(202);
  await queue().inspector.untilIdle(PAYMENT_RESOLUTIONS_QUEUE);
  answer({ status: 'failed' });
  await idle();
  expect((await timelineOf(gateway, id)).slice(2)).toMatchObject([
    {
      status: 'succeeded',
      by: 'operator',
      reason: 'On the statement',
      operator: expect.stringMatching(/^key_/),
    },
    { call: 'charge', outcome: 'failed' },
  ]);
  expect((await act(id, 'resolve', { status: 'failed', reason: 'Undo' })).status).toBe(409);
});

it('publishes a transition whose commit was never confirmed', async () => {
  mysqlProxy.after(/payment_totals.*'succeeded'/s, () => mysqlProxy.dropReplies());
  const id = await acceptPayment(gateway, aCharge('succeeded', { provider: 'bank' }));
  await untilStatus(gateway, id, 'succeeded');
  expect(await eventsOf(id)).toHaveLength(1);
  mysqlProxy.heal();
  await until(async () => (await eventsOf(id)).length === 2);
  expect(bank.callsOf(id)).toEqual(['charge']);
});

it('fails only the change that MySQL refuses, of several that share a transaction', async () => {
  await servers.database.query(`ALTER TABLE payments ADD CONSTRAINT picky CHECK (provider_id <> 'REFUSED')`);
  let release!: () => void;
  const together = new Promise<void>((resolve) => (release = resolve));
  for (const providerId of ['REFUSED', 'TAKEN']) {
    bank.answers.set(providerId, () => together.then(() => ({ status: 'succeeded', providerId })));
  }
  const charges = ['REFUSED', 'TAKEN'].map((method) => aCharge(method, { provider: 'bank' }));
  const [refused, taken] = (await postBatch(gateway, charges, 'picky')).body.payments.map(
    ({ id }: any) => id,
  );
  await until(() => [refused, taken].every((id) => bank.callsOf(id).length > 0));
  release();
  await untilStatus(gateway, taken, 'succeeded');
  expect(bank.callsOf(taken)).toEqual(['charge']);

  await servers.database.query('ALTER TABLE payments DROP CONSTRAINT picky');
  await pass(HOUR);
  await untilStatus(gateway, refused, 'succeeded');
  expect(bank.callsOf(refused).filter((call) => call === 'charge')).toHaveLength(1);
});

it('caps a hanging provider, which delays neither recording nor another provider', async () => {
  let release!: (answer: ProviderAnswer) => void;
  const hanging = new Promise<ProviderAnswer>((resolve) => (release = resolve));
  slow.answers.set('hang', () => hanging);
  await postBatch(gateway, Array(200).fill(aCharge('hang', { provider: 'slow' })), 'hang');
  await until(() => slow.calls.length >= 3);
  await untilStatus(gateway, await acceptPayment(gateway, aPayment()), 'recorded');
  await untilStatus(gateway, await charge('succeeded'), 'succeeded');
  expect(slow.calls).toHaveLength(3);
  release({ status: 'succeeded' });
  await queue().inspector.untilIdle(chargesQueue('slow'));
  expect(slow.calls).toHaveLength(200);
});

it("keeps to a provider's rate limit", async () => {
  const startedAt = Date.now();
  await postBatch(gateway, Array(6).fill(aCharge('succeeded', { provider: 'limited' })), 'limited');
  await until(() => limited.calls.length === 6);
  expect(limited.calls[5].at - startedAt).toBeGreaterThanOrEqual(1000);
});

it('rebuilds the checks when Redis has lost everything, and otherwise leaves the table alone', async () => {
  bank.answers.set('lost', () => ({ status: 'processing' }));
  const id = await charge('lost');
  let listings = 0;
  mysqlProxy.after(/FORCE INDEX \(by_status\)/, () => listings++);
  const looks = async () =>
    Number(/cmdstat_get:calls=(\d+)/.exec(await servers.redis.command('INFO', 'commandstats'))?.[1]);
  const before = await looks();
  await until(async () => (await looks()) >= before + 4);
  expect(listings).toBe(0);

  bank.answers.set('lost', () => ({ status: 'succeeded' }));
  await servers.redis.command('FLUSHALL');
  await untilStatus(gateway, id, 'succeeded');
  expect([listings, bank.callsOf(id)]).toEqual([1, ['charge', 'check']]);
});
