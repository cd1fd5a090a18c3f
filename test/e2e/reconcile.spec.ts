import { randomUUID } from 'node:crypto';
import { Commits, KeptCommits, Providers, Reconciliation } from '#payments';
import { Clock, Database, settle } from '#platform';
import { RedisQueueClient } from '#queue';
import { chargesQueue } from '#topology';
import { type Simulator, startSimulator } from '../../apps/cli/src/simulator/simulator.js';
import { bootProcessor, useApps } from '../support/apps.js';
import { backUp as backUpRows } from '../support/backup.js';
import { NAMED_CLIENTS, SHOP_KEY } from '../support/keys.js';
import { runPaybelt } from '../support/paybelt-process.js';
import { aCharge, whereId, WRONG_TOTALS } from '../support/payments.js';
import { until } from '../support/until.js';
import { useServers } from '../support/use-servers.js';
import { lifeThrough } from './operations/life.js';

/** A processor waits this long before it reconciles a suspect period. */
const TIMEOUT_MS = 600_000;

let simulator: Simulator;
beforeEach(async () => (simulator = await startSimulator()));
afterEach(() => simulator.close());

const servers = useServers({ each: true });
const apps = useApps(servers, {
  env: () => ({
    ...simulator.env,
    ...NAMED_CLIENTS,
    STATUS_CHECK_DELAY_MS: '100',
    PROVIDER_TIMEOUT_MS: String(TIMEOUT_MS),
  }),
});
const { paid, refund, post, get, entries } = lifeThrough(() => apps.gateway);
// Days count from the start, so that no payment of these tests falls on day -1 once midnight has passed.
const startedAt = Date.now();
const day = (offset: number) => new Date(startedAt + offset * 86_400_000).toISOString().slice(0, 10);
const run = (args: string[], env = {}) =>
  runPaybelt(['reconcile', ...args], { ...apps.env, ...env } as Record<string, string>);

async function reconcile(...flags: string[]) {
  const { code, stdout } = await run(['Stripe', '--from', day(-1), '--to', day(1), '--json', ...flags]);
  const report = JSON.parse(stdout);
  const found = report.differences.map((each: any) =>
    [each.problem, each.kind, each.payment_id, each.repairable].join(),
  );
  return { code, ...report, found: found.sort() };
}

/** What the command does, without the seconds that its process takes. For a second look within one test. */
async function reconcileHere({ repair = false, adopt = false } = {}) {
  const { get } = apps.processor;
  const period = { from: new Date(day(-1)), to: new Date(day(2)) };
  const run = new Reconciliation(get(Database), get(Providers).named('stripe')!, period, { adopt });
  await run.compare();
  const repaired = repair ? await run.repair(get(RedisQueueClient)) : undefined;
  return { ...run.compared, repaired, differences: run.differences, unreconciled: run.unreconciled };
}

function chargeAtStripe(metadata: Record<string, string>) {
  const body = new URLSearchParams({
    amount: '7840',
    currency: 'usd',
    payment_method: 'pm_card_visa',
    ...metadata,
  });
  body.set('automatic_payment_methods[enabled]', 'true');
  body.set('automatic_payment_methods[allow_redirects]', 'never');
  const call = async (path: string, form?: URLSearchParams) => {
    const headers = { authorization: `Bearer ${simulator.secretKey}` };
    return (
      await fetch(`${simulator.url}/v1/payment_intents${path}`, { method: 'POST', headers, body: form })
    ).json() as any;
  };
  return call('', body).then(({ id }) => call(`/${id}/confirm`));
}

/** Resolves to the function that puts every table back as it is now, beyond what Redis has copies of. */
async function backUp({ wipesRedis }: { wipesRedis: boolean }) {
  await settle();
  const restore = await backUpRows(servers.database);
  return async () => {
    await settle();
    await apps.processor.close();
    if (wipesRedis) await servers.redis.command('FLUSHALL');
    else await apps.gateway.get(KeptCommits).discard();
    await restore();
    apps.processor = await bootProcessor(apps.env);
    await apps.processor.get(Commits).sync();
    await settle();
  };
}

async function passTime(ms: number) {
  await settle();
  await apps.gateway.get(RedisQueueClient).inspector.advanceClock(ms);
  await apps.processor.get(Clock).sync();
  await settle();
}

const firstCall = async () => (await entries(await paid('pm_card_visa'), 'provider_call'))[0].call;
const problems = async () => (await get('/admin/status')).problems.map(({ kind }: any) => kind);

it('finds and repairs what a restored database lacks, and charges nobody again', async () => {
  const [refunded, held] = [
    await paid('pm_card_visa'),
    await paid('pm_card_visa', { capture: 'manual' }, 'authorized'),
  ];
  await paid('pm_card_chargeDeclined', {}, 'failed');
  await paid('pm_server_error');
  await refund(refunded, { amount: '1.00' });
  expect(await reconcileHere()).toMatchObject({ refunds: 1, differences: [] });

  const restore = await backUp({ wipesRedis: true });
  await refund(refunded, { amount: '2.00' });
  await post(`/payments/${held}/capture`, { amount: '50.00' });
  const charge = aCharge('pm_card_visa', { metadata: { order: '7' } });
  const headers = { 'idempotency-key': randomUUID(), prefer: 'wait=20' };
  const lost = (await post('/payments', charge, { headers, key: SHOP_KEY })).body.id;
  simulator.refundInDashboard(lost, 300);
  await restore();

  const before = await reconcile();
  expect(before.code).toBe(1);
  expect(before.found).toEqual(
    expect.arrayContaining([
      `missing_in_paybelt,charge,${lost},true`,
      `missing_in_paybelt,refund,${lost},true`,
      `missing_in_paybelt,refund,${refunded},true`,
    ]),
  );
  expect(await reconcile('--repair')).toMatchObject({ code: 0, differences: [] });
  expect(await Promise.all([refunded, held, lost].map((id) => get(`/payments/${id}`)))).toMatchObject([
    { amount_refunded: '3.0000' },
    { status: 'succeeded', amount_captured: '50.0000' },
    { status: 'succeeded', amount: '78.4000', amount_refunded: '3.0000', client: 'shop', last_name: null },
  ]);
  const { payment_ref_no, metadata, payment_method } = charge as Record<string, unknown>;
  expect(await get(`/payments/${lost}`)).toMatchObject({ payment_ref_no, metadata, payment_method });

  simulator.forgetKeys();
  expect((await post('/payments', charge, { headers, key: SHOP_KEY })).body).toMatchObject({
    id: lost,
    status: 'succeeded',
  });
  await apps.gateway.get(RedisQueueClient).inspector.untilIdle(['payments', chargesQueue('stripe')]);
  expect([simulator.chargesOf(lost), simulator.refundsOf(refunded).length]).toEqual([1, 2]);
  expect(await servers.database.query(WRONG_TOTALS)).toEqual([]);
}, 120_000);

it.each([true, false])(
  'charges a lost payment once however late it is resent, and closes the period by itself (Redis is lost too: %s)',
  async (wipesRedis) => {
    const restore = await backUp({ wipesRedis });
    const [charge, headers] = [
      aCharge('pm_card_visa'),
      { 'idempotency-key': randomUUID(), prefer: 'wait=20' },
    ];
    const resent = (await post('/payments', charge, { headers })).body.id;
    const sendLate = () => post('/payments', charge, { headers: { ...headers, 'idempotency-key': 'late' } });
    const forgotten = (await sendLate()).body.id;
    await restore();
    simulator.forgetKeys();

    expect((await post('/payments', charge, { headers })).body).toMatchObject({
      id: resent,
      status: 'succeeded',
    });
    expect(simulator.chargesOf(resent)).toBe(1);
    expect(await firstCall()).toBe('check');
    expect(await problems()).toContain('suspect_period');

    await passTime(TIMEOUT_MS);
    expect(await get(`/payments/${forgotten}`)).toMatchObject({ status: 'succeeded', last_name: null });
    await sendLate();
    await settle();
    expect([(await get(`/payments/${forgotten}`)).last_name, simulator.chargesOf(forgotten)]).toEqual([
      'DOE',
      1,
    ]);
    // No provider lists recorded payments and webhooks, so a loss that is certain also waits for a person.
    expect(await problems()).toEqual(wipesRedis ? [] : ['mysql_went_back']);
    await until(async () => (await firstCall()) === 'charge');
  },
);

it('compares each day unasked, and adopts an unknown charge only when told to', async () => {
  await paid('pm_card_visa');
  const { id } = await chargeAtStripe({});
  await passTime(25 * 3_600_000);
  expect([await problems(), await servers.database.count('payments')]).toEqual([
    ['reconciliation_differs'],
    1,
  ]);

  expect(await reconcile('--adopt')).toMatchObject({ code: 0, repaired: 1 });
  expect(await reconcileHere({ adopt: true, repair: true })).toMatchObject({ repaired: 0, differences: [] });
  expect(await problems()).toEqual([]);
  const [{ hex }] = await servers.database.query(
    'SELECT HEX(id) AS hex FROM payments WHERE provider_id = ?',
    [id],
  );
  expect((await refund(`pay_${hex.toLowerCase()}`, { amount: '5.00' })).body).toMatchObject({
    status: 'succeeded',
  });
  expect(await reconcile()).toMatchObject({ code: 0, refunds: 1 });
});

it('keeps a loss open while a payment that lacks a refund is left out', async () => {
  const { query } = servers.database;
  const id = await paid('pm_card_visa');
  const restore = await backUp({ wipesRedis: true });
  await refund(id, { amount: 1 });
  await restore();
  const changeAt = (hours: number) =>
    query(`UPDATE payments SET updated_at = UTC_TIMESTAMP() + INTERVAL ${hours} HOUR WHERE ${whereId(id)}`);
  await changeAt(1);
  expect(await reconcile('--repair')).toHaveProperty('unreconciled');
  await changeAt(-1);
  const second = await reconcileHere({ repair: true });
  expect([second.repaired, second.unreconciled]).toEqual([1, undefined]);
}, 120_000);

it('reports what no repair can settle, in the period only', async () => {
  const [twice, unknown, changed, failed] = await Promise.all([1, 2, 3, 4].map(() => paid('pm_card_visa')));
  await chargeAtStripe({ 'metadata[paybelt_id]': twice });
  await chargeAtStripe({});
  await servers.database.query(`UPDATE payments SET provider_id = 'pi_other' WHERE ${whereId(unknown)}`);
  await servers.database.query(`UPDATE payments SET amount = 5000 WHERE ${whereId(changed)}`);
  await servers.database.query(`UPDATE payments SET status = 'failed' WHERE ${whereId(failed)}`);
  expect(await reconcile('--repair')).toMatchObject({
    code: 1,
    repaired: 1,
    found: [
      `differs,charge,${changed},false`,
      `missing_at_provider,charge,${unknown},false`,
      'missing_in_paybelt,charge,,false',
      ...[twice, unknown].sort().map((id) => `twice,charge,${id},false`),
    ],
  });
  expect(await run(['stripe', '--from', day(-3), '--to', day(-1)])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('Differences: 0'),
  });
}, 120_000);

it('refuses an unknown provider, a wrong date and a wrong key, each with its reason', async () => {
  const refusals = await Promise.all([
    run(['bank', '--from', '2027-01-01', '--to', '2027-01-01']),
    run(['stripe', '--from', '01/02/2027', '--to', '2027-01-01']),
    run(['stripe', '--from', '2027-01-01', '--to', '2027-01-01'], { STRIPE_SECRET_KEY: 'sk_test_wrong' }),
  ]);
  expect(refusals).toMatchObject([
    { code: 2, stderr: expect.stringContaining('give: stripe') },
    { code: 2, stderr: expect.stringContaining('--from must be a date') },
    { code: 3, stderr: expect.stringContaining('did not give its list') },
  ]);
});
