// Runs a built checkout of a release, leaves work in every state, and saves what it stored:
//   node dist/test/upgrade/capture.js CHECKOUT test/upgrade/format-N.json
// It is written for the latest release. The history has the version that made each older file.
import { readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { freePort } from '../../apps/cli/src/servers/free-port.js';
import { createDatabase } from '../support/database.js';
import { ADMIN_KEY } from '../support/keys.js';
import { answersOk, spawnNode } from '../support/paybelt-process.js';
import { startTestMysql, startTestRedis } from '../support/servers.js';
import { makeTempFolder, removeFolder } from '../support/temp-folder.js';
import { until } from '../support/until.js';
import { startReceiver } from '../support/webhook-receiver.js';
import { DECADES_MS, deploymentSettings, startBank } from './deployment.js';
import { readRedis, readTables } from './snapshot.js';

const [checkout, output] = process.argv.slice(2);
const built = (file: string) => resolve(checkout, 'dist', file);
const { QueueRecord, RedisQueueClient } = await import(built('libs/queue/src/index.js'));
const { startSimulator } = await import(built('apps/cli/src/simulator/simulator.js'));

const folder = makeTempFolder('capture');
const [redis, mysql, bank] = await Promise.all([startTestRedis(), startTestMysql(), startBank()]);
const receiver = await startReceiver();
const database = await createDatabase(mysql.url);
const PORT = String(await freePort());
const url = `http://127.0.0.1:${PORT}`;
const stateFile = join(folder, 'simulator.jsonl');
const webhook = { url: `${url}/webhooks/stripe`, secret: 'whsec_upgrade' };
const simulator = await startSimulator({ stateFile, webhook });
const env = {
  ...deploymentSettings(folder, bank.url),
  ...simulator.env,
  REDIS_URL: redis.url,
  DATABASE_URL: database.url,
  PROVIDER_TIMEOUT_MS: '3000',
  STATUS_CHECK_DELAY_MS: '60000',
  QUEUE_LEASE_MS: '2000',
  PORT,
};
const paybelt = (command: string) => spawnNode(built('apps/cli/src/main.js'), [command], env);

await database.query("SET GLOBAL log_output = 'TABLE', GLOBAL general_log = 1");
await paybelt('migrate').exited;
await database.query('SET GLOBAL general_log = 0');
const log = await database.query('SELECT CONVERT(argument USING utf8mb4) AS text FROM mysql.general_log');
const schema = log
  .map(({ text }) => text)
  .filter((text) => /^\s*(CREATE|ALTER|DROP|RENAME) (TABLE|INDEX)/.test(text));

const [gateway, processor] = [paybelt('gateway'), paybelt('processor')];
await until(() => answersOk(`${url}/health/ready`), { timeout: 60_000 });
const client = new RedisQueueClient({ url: redis.url });
const untilQueue = (queue: string, check: (stats: any) => boolean) =>
  until(async () => check(await client.inspector.stats(queue)), { timeout: 60_000 });
await processor.untilOrExit(async () => (await client.inspector.queues()).includes('audit'), 'the listeners');

async function call(path: string, body?: object, key?: string) {
  const response = await fetch(url + path, {
    method: body ? 'POST' : 'GET',
    headers: {
      authorization: `Bearer ${ADMIN_KEY}`,
      'content-type': 'application/json',
      ...(key && { 'idempotency-key': key }),
    },
    body: body && JSON.stringify(body),
  });
  if (!response.ok) throw new Error(`${path}: ${await response.text()}`);
  return (await response.json()) as any;
}

const requests: Record<string, { path: string; body: object; ids: string[] }> = {};
const payment = (reference: string | number, fields: object = {}) => ({
  first_name: 'Zoë',
  last_name: 'DOE 🙂',
  payment_mode: 'CARD',
  payment_ref_no: reference,
  amount: '78.40',
  ...fields,
});
const charge = (provider: string, payment_method = 'account') => ({
  currency: 'usd',
  provider,
  payment_method,
});

async function pay(key: string, fields: object, status?: string) {
  const body = payment(key, fields);
  const { id } = await call('/payments', body, key);
  requests[key] = { path: '/payments', body, ids: [id] };
  if (status) await until(async () => (await call(`/payments/${id}`)).status === status);
  return id as string;
}

async function payBatch(key: string) {
  const body = { payments: [payment(1001), payment(key, { idempotency_key: `${key}-own` }), payment(key)] };
  const { payments } = await call('/payments/batch', body, key);
  requests[key] = { path: '/payments/batch', body, ids: payments.map(({ id }: any) => id) };
}

const push = (queue: string, body: object) => redis.command('RPUSH', queue, JSON.stringify(body));
const pause = (queue: string) => client.inspector.pause(queue);
const untilTimeline = (id: string, type: string) =>
  until(async () => (await call(`/payments/${id}/events`)).data.some((entry: any) => entry.type === type));

// Finished work.
await client.bind('payment-events', 'ledger', { topics: ['payment.recorded'] });
const endpoint = await call('/admin/endpoints', { url: receiver.url, event_types: ['payment.*'] });
await until(() => database.count('event_subscriptions', "queue = 'ledger'"));
await pay('recorded', { metadata: { b: '2', a: 'ü' }, amount: 1234.5678 }, 'recorded');
await receiver.untilCalls(1);
receiver.respond = (response) => response.writeHead(500).end('Down');
await payBatch('stored-batch');
await push('payments', payment('key-used-twice', { idempotency_key: 'twice', amount: 1 }));
await push('payments', payment('key-used-twice', { idempotency_key: 'twice', amount: 2 }));
await pay('paid', charge('stripe', 'pm_card_visa'), 'succeeded');
await pay('declined', charge('stripe', 'pm_card_chargeDeclined'), 'failed');
await call('/webhook', { type: 'order.stored' });

// The later life of payments.
const refund = (id: string, key: string, amount: string) =>
  call(`/payments/${id}/refunds`, { amount, reason: 'Returned' }, key);
const untilPayment = (id: string, check: (payment: any) => unknown) =>
  until(async () => check(await call(`/payments/${id}`)));
const refunded = await pay('refunded', charge('stripe', 'pm_card_visa'), 'succeeded');
await refund(refunded, 'refund-done', '10');
await untilPayment(refunded, ({ amount_refunded }) => amount_refunded === '10.0000');
await untilPayment(
  await pay('disputed', charge('stripe', 'pm_card_createDispute')),
  ({ dispute }) => dispute,
);
const manual = { ...charge('stripe', 'pm_card_visa'), capture: 'manual' };
await pay('authorized', manual, 'authorized');
const captured = await pay('captured', manual, 'authorized');
await call(`/payments/${captured}/capture`, { amount: '50' });
await untilPayment(captured, ({ status }) => status === 'succeeded');
const toCapture = await pay('capture-waiting', manual, 'authorized');
const lostRefund = await pay('refund-answer-lost', charge('stripe', 'pm_then_lost_answer'), 'succeeded');
await refund(lostRefund, 'refund-open', '20');
await until(async () =>
  (await call(`/payments/${lostRefund}/events`)).data.some((entry: any) => entry.call === 'refund'),
);
await untilQueue('stripe-events', ({ waiting, active }) => waiting + active === 0);

// Dead letters: one that is invalid, and one that MySQL refused.
await push('payments', { first_name: 'No amount' });
await database.query("ALTER TABLE payments ADD CONSTRAINT parks CHECK (payment_ref_no <> 'parked')");
await pay('parked', {}, 'parked');
await database.query('ALTER TABLE payments DROP CONSTRAINT parks');

// Charges whose outcome is open.
await untilTimeline(await pay('answer-lost', charge('stripe', 'pm_timeout_after_charge')), 'provider_call');
const resolving = await pay('resolving', charge('stripe', 'pm_processing_forever'));
await untilTimeline(resolving, 'provider_call');
for (const queue of ['payment-resolutions', 'stripe-events', 'audit']) await pause(queue);
await call(`/admin/payments/${resolving}/resolve`, { status: 'succeeded', reason: 'Seen at the bank' });
await untilTimeline(await pay('event-waiting', charge('stripe', 'pm_timeout_with_webhook')), 'provider_call');
bank.outcome = 'no answer';
const inFlight = await pay('in-flight', charge('bank'));
await until(() => bank.debits.includes(inFlight));
await pause('charges.bank');
await pay('not-sent', charge('bank'), 'pending');
await processor.kill();

// Work that no processor has seen.
await pay('waiting', { currency: 'EUR', metadata: { order: '7' } });
await pay('waiting-charge', charge('bank'));
await payBatch('waiting-batch');
await push('payments', payment('waiting-plain'));
await refund(refunded, 'refund-waiting', '5');
await call(`/payments/${toCapture}/capture`, {});
await call('/webhook', { type: 'order.waiting' });
await push('webhook_queue', { type: 'order.pushed' });

// An application's own queues.
await client.enqueue('jobs', { n: 'plain' });
await client.enqueue('jobs', new QueueRecord(Buffer.from([0, 255, 10]), { headers: { kind: 'bytes' } }));
for (const n of [1, 2, 3])
  await client.enqueue('jobs', new QueueRecord({ n }, { orderKey: 'k', id: `j${n}` }));
await client.enqueue('jobs', new QueueRecord({ n: 'delayed' }, { delay: DECADES_MS, id: 'later' }));
await client.bind('news', 'readers');
await client.broadcast('news', 'daily', new QueueRecord({ n: 'broadcast' }, { delay: DECADES_MS }));
await client.schedule('reports', 'daily', { cron: '0 6 * * *', timezone: 'Europe/Berlin' }, { n: 'report' });

const stored = (await call('/payments?limit=1000')).data;
const timelines: Record<string, object[]> = {};
for (const { id } of stored) timelines[id] = (await call(`/payments/${id}/events`)).data;
const seen = {
  requests,
  stored,
  timelines,
  endpoint,
  delivered: receiver.ids().slice(0, 1),
  debits: bank.debits,
  simulator: readFileSync(stateFile, 'utf8'),
  totals: (await call('/admin/payments/totals')).data,
  webhooks: (await call('/admin/webhooks/deliveries')).data,
  deadLetters: (await call('/admin/queues/payments/dead-letters')).data.map(({ id }: any) => id),
  audit: (await call('/admin/audit')).data,
};
await Promise.all([gateway.stop(), client.close(), simulator.close()]);
const snapshot = { schema, tables: await readTables(database), redis: await readRedis(redis.url) };
// Dead letters hold stack traces. Their folders are masked at equal length, since packed values state theirs.
const mask = (folders: string) => `/${'x'.repeat(folders.length - 1)}`;
const text = JSON.stringify({ snapshot, seen });
writeFileSync(output, text.replace(/(\/[\w.-]+)+?(?=\/(dist|node_modules)\/)/g, mask));

bank.close();
receiver.close();
await Promise.all([redis.stop(), mysql.stop()]);
removeFolder(folder);
