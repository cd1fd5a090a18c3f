import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Controller, type INestMicroservice } from '@nestjs/common';
import { Ctx, EventPattern, Payload } from '@nestjs/microservices';
import { Test } from '@nestjs/testing';
import { Webhook } from 'standardwebhooks';
import { type QueueContext, QueueRecord, RedisQueueClient, RedisQueueServer } from '#queue';
import { type Simulator, startSimulator } from '../../apps/cli/src/simulator/simulator.js';
import {
  bootGateway,
  bootProcessor,
  request,
  type TestGateway,
  type TestProcessor,
} from '../support/apps.js';
import { runPaybelt } from '../support/paybelt-process.js';
import { makeTempFolder, removeFolder } from '../support/temp-folder.js';
import { until } from '../support/until.js';
import { useServers } from '../support/use-servers.js';
import { type Receiver, startReceiver } from '../support/webhook-receiver.js';
import { DECADES_MS, deploymentSettings, startBank } from '../upgrade/deployment.js';
import { loadSnapshot, type Snapshot, withBuffers } from '../upgrade/snapshot.js';

// test/upgrade/capture.ts made the files of both formats, and shows what each name in them stands for.
let snapshot: Snapshot;
let seen: any;
const idOf = (key: string): string => seen.requests[key].ids[0];

const servers = useServers({ each: true });
const folder = makeTempFolder('upgrade');
let jobs: Record<string, { data: any; headers?: object }[]>;
let env: Record<string, string>;
let bank: Awaited<ReturnType<typeof startBank>>;
let simulator: Simulator;
let receiver: Receiver;
let gateway: TestGateway;
let processor: TestProcessor | undefined;
let worker: INestMicroservice | undefined;
let client: RedisQueueClient;

@Controller()
class OwnListeners {
  @EventPattern<string>('jobs')
  job(@Payload() data: unknown, @Ctx() context: QueueContext) {
    jobs.jobs.push({ data, headers: context.message.headers });
  }

  @EventPattern('readers', { exchange: 'news' })
  read(data: unknown) {
    jobs.readers.push({ data });
  }

  @EventPattern('reports')
  report(data: unknown) {
    jobs.reports.push({ data });
  }

  @EventPattern('ledger', { exchange: 'payment-events', topics: ['payment.recorded'] })
  book(data: unknown) {
    jobs.ledger.push({ data });
  }
}

async function upgradeFrom(format: number) {
  ({ snapshot, seen } = JSON.parse(readFileSync(`test/upgrade/format-${format}.json`, 'utf8')));
  jobs = { jobs: [], readers: [], reports: [], ledger: [] };
  const stateFile = join(folder, 'simulator.jsonl');
  writeFileSync(stateFile, seen.simulator);
  [bank, simulator, receiver] = await Promise.all([
    startBank([...seen.debits]),
    startSimulator({ stateFile }),
    startReceiver(),
    loadSnapshot(snapshot, servers.database, servers.redis.url),
  ]);
  env = { ...servers.env, ...deploymentSettings(folder, bank.url), ...simulator.env };
  expect(await runPaybelt(['migrate'], env)).toMatchObject({ code: 0 });
  gateway = await bootGateway(env);
  client = new RedisQueueClient({ url: servers.redis.url });
}

afterEach(async () => {
  await Promise.all([gateway?.close(), processor?.close(), worker?.close()]);
  await simulator.close();
  await client?.close();
  bank.close();
  receiver.close();
  worker = undefined;
});
afterAll(() => removeFolder(folder));

const get = async (path: string) => (await request(gateway.url, 'GET', path)).body;
const post = (path: string, body?: object, headers?: Record<string, string>) =>
  request(gateway.url, 'POST', path, { body, headers });
const untilStatus = (id: string, status: string) =>
  until(
    async () => {
      const payment = await get(`/payments/${id}`);
      if (payment.status !== status) throw new Error(`It is ${payment.status}`);
      return payment;
    },
    { what: `${id} to be ${status}`, timeout: 30_000 },
  );

// Each step starts from what the one before has left.
it.each([1, 2])(
  'opens all that format %i stored, and finishes its work',
  async (format) => {
    await upgradeFrom(format);
    await showsPaymentsAndTimelines();
    await keepsTheColumnsThatUsersRead();
    await showsTotalsWebhooksLettersAndAudit();
    await knowsWaitingAndParkedPayments();
    await startProcessing();
    await storesWhatWasWaiting();
    await finishesEachOpenChargeOnce();
    if (format > 1) await finishesEachOpenRefundAndCaptureOnce();
    await appliesAWaitingDecision();
    await replaysADeadLetter();
    await sendsPendingDeliveriesWithTheOldSecret();
    await servesAnApplicationsOwnQueues();
    await keepsOldKeysAfterRedisHasForgottenThem();
  },
  180_000,
);

async function showsPaymentsAndTimelines() {
  expect((await get('/payments?limit=1000')).data).toMatchObject(seen.stored);
  for (const { id } of seen.stored) {
    expect((await get(`/payments/${id}/events`)).data).toMatchObject(seen.timelines[id]);
  }
}

async function keepsTheColumnsThatUsersRead() {
  const columns = 'payment_id, payment_date, first_name, last_name, payment_mode, payment_ref_no, amount, id';
  const rows = await servers.database.query(`SELECT ${columns} FROM payments ORDER BY payment_id`);
  const released = snapshot.tables.payments.map(withBuffers);
  expect(released.toSorted((a: any, b: any) => a.payment_id - b.payment_id)).toMatchObject(rows);
}

async function showsTotalsWebhooksLettersAndAudit() {
  const { day } = seen.totals[0];
  const totals = (await get(`/admin/payments/totals?from=${day}&to=${day}`)).data;
  expect(totals).toHaveLength(seen.totals.length);
  expect(totals).toEqual(expect.arrayContaining(seen.totals.map(expect.objectContaining)));
  expect((await get('/admin/webhooks/deliveries')).data).toMatchObject(seen.webhooks);
  const letters = (await get('/admin/queues/payments/dead-letters')).data;
  expect(letters.map(({ id }: any) => id)).toEqual(seen.deadLetters);
  expect((await get('/admin/audit')).data).toMatchObject(seen.audit);
}

async function knowsWaitingAndParkedPayments() {
  expect((await get(`/payments/${idOf('waiting')}`)).status).toBe('queued');
  expect((await get(`/payments/${idOf('parked')}`)).status).toBe('parked');
}

async function startProcessing() {
  const body = { url: receiver.url };
  const moved = await request(gateway.url, 'PATCH', `/admin/endpoints/${seen.endpoint.id}`, { body });
  expect(moved.status).toBe(200);
  // A pause is stored too, and the release left work behind each of these.
  for (const { queue, paused } of (await get('/admin/queues')).data) {
    if (paused) expect((await post(`/admin/queues/${queue}/resume`)).status).toBe(200);
  }
  // Every retry is then due, and every provider's key old, however soon after the capture this runs.
  await client.inspector.advanceClock(30 * 24 * 3_600_000);
  // The release's processor died with a claim. On a new Redis, that is given one more lease before it is taken over.
  processor = await bootProcessor({ ...env, STATUS_CHECK_DELAY_MS: '50', QUEUE_LEASE_MS: '3000' });
}

async function storesWhatWasWaiting() {
  expect(await untilStatus(idOf('waiting'), 'recorded')).toMatchObject({
    first_name: 'Zoë',
    last_name: 'DOE 🙂',
    amount: '78.4000',
    currency: 'EUR',
    metadata: { order: '7' },
  });
  for (const id of seen.requests['waiting-batch'].ids) await untilStatus(id, 'recorded');
  await until(() => servers.database.count('payments', "payment_ref_no = 'waiting-plain'"));
  const webhooks = "event_type IN ('order.waiting', 'order.pushed')";
  await until(async () => (await servers.database.count('webhook_events', webhooks)) === 2);
}

async function finishesEachOpenChargeOnce() {
  const atBank = ['in-flight', 'not-sent', 'waiting-charge'].map(idOf);
  const atStripe = ['answer-lost', 'event-waiting'].map(idOf);
  for (const id of [...atBank, ...atStripe]) await untilStatus(id, 'succeeded');
  expect(bank.debits.toSorted()).toEqual(atBank.toSorted());
  expect([...atStripe, idOf('paid')].map((id) => simulator.chargesOf(id))).toEqual([1, 1, 1]);
}

async function finishesEachOpenRefundAndCaptureOnce() {
  await untilStatus(idOf('capture-waiting'), 'succeeded');
  for (const [key, amount] of [
    ['refunded', '15.0000'],
    ['refund-answer-lost', '20.0000'],
  ]) {
    await until(async () => (await get(`/payments/${idOf(key)}`)).amount_refunded === amount, {
      timeout: 30_000,
    });
  }
  expect((await get(`/payments/${idOf('refund-answer-lost')}/refunds`)).data).toMatchObject([
    { status: 'succeeded' },
  ]);

  await post(`/payments/${idOf('authorized')}/cancel`, {});
  await untilStatus(idOf('authorized'), 'canceled');
}

async function appliesAWaitingDecision() {
  expect((await untilStatus(idOf('resolving'), 'succeeded')).status_reason).toBe('Seen at the bank');
  await until(async () => (await get('/admin/audit')).data.some(({ path }: any) => /resolve$/.test(path)));
}

async function replaysADeadLetter() {
  const { body } = await post('/admin/queues/payments/dead-letters/replay', { all: true });
  expect(body.count).toBe(2);
  await untilStatus(idOf('parked'), 'recorded');
}

async function sendsPendingDeliveriesWithTheOldSecret() {
  const owed = Object.values<any[]>(seen.timelines)
    .flat()
    // The endpoint takes no events of refunds.
    .filter(({ kind }) => kind !== 'refund')
    .flatMap(({ event_id }) => (event_id && !seen.delivered.includes(event_id) ? [event_id] : []));
  expect(owed.length).toBeGreaterThan(10);
  await until(() => owed.every((id) => receiver.ids().includes(id)), { timeout: 30_000 });
  expect(receiver.ids()).not.toContain(seen.delivered[0]);
  const verifier = new Webhook(seen.endpoint.secret);
  for (const { body, headers } of receiver.calls) {
    expect(verifier.verify(body, headers)).toMatchObject({ data: { first_name: 'Zoë' } });
  }
}

async function servesAnApplicationsOwnQueues() {
  const module = await Test.createTestingModule({ controllers: [OwnListeners] }).compile();
  worker = module.createNestMicroservice({
    strategy: new RedisQueueServer({ url: servers.redis.url }),
    logger: false,
  });
  await worker.listen();
  await until(() => jobs.jobs.length === 5);
  expect(jobs.jobs.map(({ data }) => data.n).filter(Number)).toEqual([1, 2, 3]);
  expect(jobs.jobs).toContainEqual({ data: Buffer.from([0, 255, 10]), headers: { kind: 'bytes' } });
  expect(await client.enqueue('jobs', new QueueRecord({}, { id: 'later' }))).toMatchObject({
    duplicate: true,
  });
  const recorded = seen.stored.filter(({ status }: any) => status === 'recorded');
  await until(() => recorded.every(({ id }: any) => jobs.ledger.some(({ data }) => data.data.id === id)));

  await processor!.close();
  await client.inspector.advanceClock(DECADES_MS);
  await until(() => jobs.jobs.length === 6 && jobs.readers.length > 0 && jobs.reports.length > 0);
  expect([jobs.jobs[5].data, jobs.readers[0].data, jobs.reports[0].data]).toEqual([
    { n: 'delayed' },
    { n: 'broadcast' },
    { n: 'report' },
  ]);
}

async function keepsOldKeysAfterRedisHasForgottenThem() {
  const rows = await servers.database.count('payments');
  await worker!.close();
  await servers.redis.command('FLUSHALL');
  processor = await bootProcessor(env);
  for (const [key, { path, body, ids }] of Object.entries<any>(seen.requests)) {
    const answer = (await post(path, body, { 'idempotency-key': key })).body;
    expect([key, (answer.payments ?? [answer]).map(({ id }: any) => id)]).toEqual([key, ids]);
  }
  await client.inspector.untilIdle('payments');
  expect(await servers.database.count('payments')).toBe(rows);
  expect(await servers.database.count('payments', "payment_ref_no = 'key-used-twice'")).toBe(2);
  expect(bank.debits).toHaveLength(3);
}
