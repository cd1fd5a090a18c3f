import type { TestingModuleBuilder } from '@nestjs/testing';
import { type ProviderAnswer, Providers, RequestRecorder } from '#payments';
import { Metrics, settle } from '#platform';
import { RedisQueueClient } from '#queue';
import { chargesQueue, PAYMENT_RESOLUTIONS_QUEUE } from '#topology';
import { bootGateway, bootProcessor, migrateDatabase, type TestGateway } from '../../support/apps.js';
import { gate } from '../../support/gate.js';
import {
  acceptPayment,
  aCharge,
  aPayment,
  postBatch,
  timelineOf,
  untilStatus,
  WRONG_TOTALS,
} from '../../support/payments.js';
import { startProxy } from '../../support/tcp-proxy.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';
import { Bank } from './bank.js';
import { lifeThrough } from './life.js';

const HOUR = 3_600_000;

const bank = new Bank('bank', 2 * HOUR);
const flaky = new Bank('flaky', 2 * HOUR);
const keyless = new Bank('keyless', 0);
const slow = new Bank('slow', HOUR);
const limited = new Bank('limited', HOUR);
const lockedOut = new Bank('locked_out', 2 * HOUR);
const patient = new Bank('patient', HOUR, 240 * HOUR);

const servers = useServers();
const log: string[] = [];
let gateway: TestGateway;
let processor: Awaited<ReturnType<typeof bootProcessor>>;
let mysqlProxy: Awaited<ReturnType<typeof startProxy>>;

beforeAll(async () => {
  const customize = (builder: TestingModuleBuilder) =>
    builder
      .overrideProvider(Providers)
      .useValue(new Providers([bank, flaky, keyless, slow, limited, lockedOut, patient]));
  await migrateDatabase(servers.env);
  mysqlProxy = await startProxy(servers.env.DATABASE_URL);
  gateway = await bootGateway(servers.env, { customize });
  // No check or timeout comes by itself: the tests move the queue's clock, and end the calls that they hold.
  const settings = {
    STATUS_CHECK_DELAY_MS: '60000',
    PROVIDER_TIMEOUT_MS: '60000',
    PROVIDER_CONCURRENCY_SLOW: '3',
    PROVIDER_RATE_LIMIT_LIMITED: '5',
  };
  processor = await bootProcessor(
    { ...servers.env, ...settings, DATABASE_URL: mysqlProxy.url },
    { customize, log: (line) => log.push(line) },
  );
});

afterAll(async () => {
  await Promise.all([gateway.close(), processor.close()]);
  await mysqlProxy.close();
});

afterEach(async () => expect(await servers.database.query(WRONG_TOTALS)).toEqual([]));

const queue = () => gateway.get(RedisQueueClient);
const act = (id: string, action: string, body?: object) =>
  gateway.request('POST', `/admin/payments/${id}/${action}`, { body });

const idle = () => settle();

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

/** The metric misses a success whose commit was never confirmed, which another test brings about. */
async function uncountedSuccesses() {
  await idle();
  const metrics = await processor.get(Metrics).registry.metrics();
  const counted = /paybelt_payment_transitions_total\{status="succeeded"\} (\d+)/.exec(metrics)?.[1] ?? 0;
  const isSuccess = `entry LIKE '{"type":"status"%"status":"succeeded"%'`;
  return (await servers.database.count('payment_events', isSuccess)) - Number(counted);
}

const { post, get, paid, entries, eventsOf } = lifeThrough(() => gateway);

it('checks on a delay that doubles, puts each call on the timeline, and stops at the outcome', async () => {
  flaky.answers.set('flaky', () => Promise.reject(new TypeError('https://bank.example/?secret=1')));
  const uncounted = await uncountedSuccesses();
  const id = await charge('flaky', flaky);
  const callsAfter = async (seconds: number) => (await pass(seconds * 1000), flaky.callsOf(id).length);
  expect([await callsAfter(30), await callsAfter(40), await callsAfter(90)]).toEqual([1, 2, 2]);

  flaky.answers.set('flaky', () => ({ status: 'succeeded', providerId: 'T-1' }));
  expect([await callsAfter(80), await callsAfter(3600)]).toEqual([3, 3]);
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
      `paybelt_payments_stored_total ${await servers.database.count('payments')}`,
      `paybelt_provider_call_duration_seconds_count{provider="flaky",call="check",outcome="unknown"} 1`,
    ]),
  );
  expect(await uncountedSuccesses()).toBe(uncounted);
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
  await pass(HOUR);
  expect(bank.callsOf(id)).toEqual(['charge', 'check', 'charge', 'check']);
  expect(keyless.callsOf(once)).toEqual(['charge', 'check', 'check']);
});

it('ends in needs_review and never in failed, and one re-check for many asks can still settle it', async () => {
  bank.answers.set('late', () => ({ status: 'nonsense' }) as never);
  const id = await charge('late');
  await pass(24 * HOUR);
  await untilStatus(gateway, id, 'needs_review');
  await pass(HOUR);
  const inReview = (await get('/payments?status=needs_review')).data;
  expect(inReview).toContainEqual(expect.objectContaining({ id }));
  expect(await processor.get(Metrics).registry.metrics()).toContain(
    `paybelt_payments_awaiting_outcome{status="needs_review"} ${inReview.length}`,
  );

  bank.answers.set('late', () => ({ status: 'failed', reason: 'no funds' }));
  await queue().inspector.pause(chargesQueue('bank'));
  for (let ask = 0; ask < 5; ask++) expect((await act(id, 'recheck')).status).toBe(202);
  await queue().inspector.resume(chargesQueue('bank'));
  await pass(1000);
  expect(bank.callsOf(id)).toEqual(['charge', 'check', 'check']);

  bank.answers.set('late', () => ({ status: 'succeeded' }));
  expect((await post(`/admin/payments/${id}/recheck`)).body).toEqual({
    id,
    status: 'succeeded',
    answer: { outcome: 'succeeded' },
  });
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

  bank.answers.set('held', () => ({ status: 'failed' }));
  const corrected = await post(`/admin/payments/${id}/resolve`, { status: 'failed', reason: 'Wrong line' });
  expect([corrected.status, (await get(`/payments/${id}`)).status_reason]).toEqual([200, 'Wrong line']);
});

it("does not let an operator fail a success that is the provider's word", async () => {
  const id = await charge('succeeded');
  expect((await act(id, 'resolve', { status: 'failed', reason: 'Undo' })).status).toBe(409);
});

it('keeps checking a payment that an operator failed, where the provider cannot cancel', async () => {
  bank.answers.set('silent', () => Promise.reject(new Error('No answer')));
  const id = await charge('silent');
  expect((await post(`/admin/payments/${id}/resolve`, { status: 'failed', reason: 'Gave up' })).status).toBe(
    200,
  );
  bank.answers.set('silent', () => ({ status: 'never_received' }));
  await idle();
  await pass(HOUR);
  bank.answers.set('silent', () => ({ status: 'succeeded' }));
  await pass(HOUR);
  expect((await entries(id, 'status')).map(({ status }) => status)).toEqual([
    'pending',
    'failed',
    'succeeded',
  ]);
  expect(await entries(id, 'resolution_refused')).toHaveLength(1);
  expect(bank.callsOf(id).filter((call) => call === 'charge')).toHaveLength(1);
});

it('refuses a resolution that the provider or another operator beats, and shows that on the timeline', async () => {
  bank.answers.set('booked', (call) => ({ status: call === 'charge' ? 'processing' : 'succeeded' }));
  const [booked, contested] = [await charge('booked'), await charge('processing')];
  const lost = await post(`/admin/payments/${booked}/resolve`, { status: 'failed', reason: 'Gave up' });
  expect([lost.status, lost.body.detail]).toEqual([409, expect.stringContaining('succeeded')]);

  // The gateway accepts both. A processor runs resolutions side by side, so the second is held until the first ends.
  const [recorder, firstEnded] = [processor.get(RequestRecorder), gate()];
  const resolve = recorder.resolve.bind(recorder);
  jest
    .spyOn(recorder, 'resolve')
    .mockImplementationOnce((first) => resolve(first).then(firstEnded.open))
    .mockImplementationOnce((second) => firstEnded.opened.then(() => resolve(second)));
  await queue().inspector.pause(PAYMENT_RESOLUTIONS_QUEUE);
  for (const status of ['succeeded', 'failed']) await act(contested, 'resolve', { status, reason: status });
  await queue().inspector.resume(PAYMENT_RESOLUTIONS_QUEUE);
  expect(await until(async () => (await entries(contested, 'resolution_refused'))[0])).toMatchObject({
    status: 'failed',
    reason: 'the payment became succeeded first',
  });
});

it('waits for as long as the provider allows while it says processing, through a failed check too', async () => {
  const id = await charge('processing', patient);
  await pass(72 * HOUR);
  patient.answers.set('processing', () => Promise.reject(new Error('Down for a moment')));
  await pass(12 * HOUR);
  patient.answers.clear();
  await pass(100 * HOUR);
  expect([patient.callsOf(id).length, (await get(`/payments/${id}`)).status]).toEqual([4, 'pending']);
  await pass(60 * HOUR);
  await untilStatus(gateway, id, 'needs_review');
});

it("sends nothing to review when the processor's clock jumps", async () => {
  bank.answers.set('jumpy', () => Promise.reject(new Error('No answer')));
  const id = await charge('jumpy');
  const realNow = Date.now;
  Date.now = () => realNow() + 1000 * HOUR;
  await pass(70_000).finally(() => (Date.now = realNow));
  // Each app's Clock has made up for the jump, and is 1,000 hours behind until it asks Redis again.
  await idle();
  expect([bank.callsOf(id), (await get(`/payments/${id}`)).status]).toEqual([['charge', 'check'], 'pending']);
});

it('starts neither the key lifetime nor the deadline while the provider turns the charge away', async () => {
  // A report tells of its provider's latest call, so no other test's payments are at this one.
  lockedOut.answers.set('card', () => ({ status: 'unavailable', reason: 'bad_token' }));
  const id = await charge('card', lockedOut);
  await pass(100 * HOUR);
  lockedOut.answers.set('card', (call) => ({ status: call === 'charge' ? 'succeeded' : 'never_received' }));
  await pass(HOUR);
  await untilStatus(gateway, id, 'succeeded');
  expect(log).toContainEqual(expect.stringMatching(/Check its credentials.*locked_out/));
});

it('sends a charge that has waited for days, although its first check then fails', async () => {
  bank.answers.set('held-up', () => ({ status: 'unavailable', reason: 'bad_token' }));
  const id = await charge('held-up');
  await servers.database.query(
    `UPDATE payment_operations SET created_at = created_at - INTERVAL 100 HOUR WHERE id = '${id}'`,
  );
  bank.answers.set('held-up', () => Promise.reject(new Error('No answer')));
  await pass(HOUR);
  expect((await get(`/payments/${id}`)).status).toBe('pending');
  bank.answers.set('held-up', (call) => ({ status: call === 'charge' ? 'succeeded' : 'never_received' }));
  await pass(HOUR);
  await untilStatus(gateway, id, 'succeeded');
});

it('makes no second call after a commit that was never confirmed', async () => {
  mysqlProxy.after(/payment_totals.*'succeeded'/s, () => mysqlProxy.dropReplies());
  const id = await acceptPayment(gateway, aCharge('succeeded', { provider: 'bank' }));
  await untilStatus(gateway, id, 'succeeded');
  mysqlProxy.heal();
  await idle();
  expect([bank.callsOf(id), (await eventsOf(id)).length]).toEqual([['charge'], 2]);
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
  await postBatch(gateway, Array(30).fill(aCharge('hang', { provider: 'slow' })), 'hang');
  await until(() => slow.calls.length >= 3);
  await untilStatus(gateway, await acceptPayment(gateway, aPayment()), 'recorded');
  await paid('succeeded', { provider: 'bank' });
  expect(slow.calls).toHaveLength(3);
  release({ status: 'succeeded' });
  await queue().inspector.untilIdle(chargesQueue('slow'));
  expect(slow.calls).toHaveLength(30);
});

it("keeps to a provider's rate limit", async () => {
  const startedAt = Date.now();
  await postBatch(gateway, Array(6).fill(aCharge('succeeded', { provider: 'limited' })), 'limited');
  await until(() => limited.calls.length === 6);
  expect(limited.calls[5].at - startedAt).toBeGreaterThanOrEqual(1000);
});
