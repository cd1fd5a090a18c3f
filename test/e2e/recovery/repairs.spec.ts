// MySQL loses commits of which Redis has no copies, so only the providers and the clients can bring them back.
import { randomUUID } from 'node:crypto';
import { Commits, KeptCommits, SEGMENT_SIZE, SuspectPeriods } from '#payments';
import { Clock, Database, exclusively, settle } from '#platform';
import { bootProcessor } from '../../support/apps.js';
import { backUp } from '../../support/backup.js';
import { WRONG_MOVEMENT_SUMS } from '../../support/books.js';
import { runPaybelt } from '../../support/paybelt-process.js';
import { aCharge } from '../../support/payments.js';
import { until } from '../../support/until.js';
import { NO_CHECKS, useSimulated } from '../providers/simulated.js';

const HOUR_MS = 3_600_000;
/** A suspect period is first compared after one time limit of a call, so each test decides when. */
const env = { ...NO_CHECKS, PROVIDER_TIMEOUT_MS: '600000' };

const { at, apps, servers, inspector, checkOut, get, post, paid, refund } = useSimulated({
  each: true,
  events: false,
  env,
});
afterEach(async () => expect(await servers.database.query(WRONG_MOVEMENT_SUMS)).toEqual([]));

/** Resolves to the function that loses all later commits. */
async function markLoss() {
  await settle();
  const restore = await backUp(servers.database);
  return async () => {
    await settle();
    await apps.processor.close();
    await apps.gateway.get(KeptCommits).discard();
    await restore();
    apps.processor = await bootProcessor(apps.env);
    await apps.processor.get(Commits).sync();
    await settle();
  };
}

async function passTime(ms: number) {
  await inspector().advanceClock(ms);
  await Promise.all([apps.gateway, apps.processor].map((app) => app.get(Clock).sync()));
  await settle();
}

const suspects = async () =>
  (await apps.gateway.get(SuspectPeriods).open()).flatMap(({ provider }) => provider ?? []);

/** Resolves to the payment, and to the function that sends it again. */
async function charge(fields: Record<string, unknown>) {
  const [body, headers] = [aCharge('pm_card_visa', fields), { 'idempotency-key': randomUUID() }];
  const send = async () => {
    const { id } = (await post('/payments', body, { headers })).body;
    await settle();
    return get(`/payments/${id}`);
  };
  return [await send(), send] as const;
}

async function paidAtPayPal(order_ref?: string) {
  const { id } = await checkOut({ provider: 'paypal', order_ref });
  at.paypal.approve(id);
  await post(`/payments/${id}/refresh`);
  return id;
}

describe('a payment that a repair brings back', () => {
  it('holds its order, and gets its mode and a name that search finds from a resend', async () => {
    const lose = await markLoss();
    const [{ id }, resend] = await charge({
      order_ref: 'order-1',
      last_name: 'Latecomer',
      payment_mode: 'WEB',
    });
    await refund(id, { amount: '8.40' });
    await lose();
    await passTime(HOUR_MS);
    expect(await get(`/payments/${id}`)).toMatchObject({
      order_ref: 'order-1',
      livemode: false,
      payment_mode: null,
    });
    expect((await charge({ order_ref: 'order-1' }))[0].status_reason).toBe('order_already_paid');

    // A segment is indexed once a later one has a payment.
    await servers.database.query(`ALTER TABLE payments AUTO_INCREMENT = ${SEGMENT_SIZE}`);
    await paid('pm_card_visa');
    await settle();
    expect(await servers.database.count('payment_search_segments', 'newest IS NOT NULL')).toBe(1);

    expect(await resend()).toMatchObject({
      last_name: 'Latecomer',
      payment_mode: 'WEB',
      amount_refunded: '8.4000',
    });
    expect((await get('/admin/payments/search?q=latecomer')).data).toMatchObject([{ id }]);
    expect((await get('/admin/movements/sums?group_by=payment_mode')).data).toContainEqual(
      expect.objectContaining({ payment_mode: 'WEB', amount: '70.0000' }),
    );
    expect(at.stripe.chargesOf(id)).toBe(1);
  });

  it('holds its order at PayPal too, whose list lacks it', async () => {
    const lose = await markLoss();
    const orders = ['order-1', 'default', '#1001', 'ö'.repeat(255), undefined];
    const ids = await Promise.all(orders.map(paidAtPayPal));
    await lose();
    await passTime(HOUR_MS);
    expect(await Promise.all(ids.map((id) => get(`/payments/${id}`)))).toMatchObject(
      orders.map((order_ref) => ({ status: 'succeeded', payment_mode: null, order_ref: order_ref ?? null })),
    );
    expect((await charge({ order_ref: 'order-1' }))[0].status_reason).toBe('order_already_paid');
  });

  it('shows its order as paid twice if that admitted another payment meanwhile', async () => {
    const lose = await markLoss();
    const id = await paidAtPayPal('order-1');
    await lose();
    await paid('pm_card_visa', { order_ref: 'order-1' });
    await passTime(HOUR_MS);
    expect(await get(`/payments/${id}`)).toMatchObject({ status: 'succeeded', order_ref: 'order-1' });
    expect((await get('/admin/status')).problems).toContainEqual(
      expect.objectContaining({ kind: 'order_paid_twice' }),
    );
  });

  it('gets its order from a resend if PayPal no longer shows it, and then shows that as paid twice', async () => {
    const lose = await markLoss();
    const order = { provider: 'paypal', checkout: 'hosted', return_url: 'https://shop.example/back' };
    const [{ id }, resend] = await charge({ ...order, payment_method: undefined, order_ref: 'order-1' });
    at.paypal.approve(id);
    await post(`/payments/${id}/refresh`);
    await lose();
    at.paypal.expire(id);
    await passTime(HOUR_MS);
    expect(await get(`/payments/${id}`)).toMatchObject({ status: 'succeeded', order_ref: null });
    await paid('pm_card_visa', { order_ref: 'order-1' });
    expect(await resend()).toMatchObject({ status: 'succeeded', order_ref: 'order-1' });
    expect((await get('/admin/status')).problems).toContainEqual(
      expect.objectContaining({ kind: 'order_paid_twice' }),
    );
  });

  it('stays without a mode in closed books', async () => {
    const lose = await markLoss();
    const [{ id }, resend] = await charge({});
    await lose();
    await passTime(72 * HOUR_MS);
    const periods = apps.gateway.get(SuspectPeriods);
    for (const period of await periods.open()) await periods.close(period.id);
    const through = new Date(Date.now() + 24 * HOUR_MS).toISOString().slice(0, 10);
    expect((await post('/admin/books/close', { through, tz: 'UTC' })).status).toBe(200);
    expect(await resend()).toMatchObject({ id, last_name: 'DOE', payment_mode: null });
  });
});

describe('a PayPal order that is gone when it is first checked', () => {
  it('is canceled, also after its key has expired', async () => {
    const { id } = await checkOut({ provider: 'paypal' });
    at.paypal.expire(id);
    await passTime(7 * HOUR_MS);
    expect(await get(`/payments/${id}`)).toMatchObject({ status: 'canceled', status_reason: 'expired' });
  });

  it("waits after a loss, as does the suspect period, until PayPal's list has caught up", async () => {
    const [captured, abandoned] = [
      await checkOut({ provider: 'paypal' }),
      await checkOut({ provider: 'paypal' }),
    ];
    const statuses = () =>
      Promise.all([captured, abandoned].map(async ({ id }) => (await get(`/payments/${id}`)).status));
    const lose = await markLoss();
    at.paypal.approve(captured.id);
    await post(`/payments/${captured.id}/refresh`);
    await lose();
    for (const { id } of [captured, abandoned]) at.paypal.expire(id);

    at.paypal.api.reports.lagMs = 3 * HOUR_MS;
    await passTime(HOUR_MS);
    expect([await suspects(), await statuses()]).toEqual([
      ['paypal'],
      ['requires_action', 'requires_action'],
    ]);

    at.paypal.api.reports.lagMs = 0;
    await passTime(HOUR_MS);
    expect(await suspects()).toEqual([]);
    // A processor remembers for a moment that the period was open, so the abandoned order may need another check.
    await until(async () => (await passTime(HOUR_MS / 2), (await statuses())[1] !== 'requires_action'), {
      interval: 500,
    });
    expect(await statuses()).toEqual(['succeeded', 'canceled']);
  });
});

it('compares a suspect period as soon as no other processor holds the lock', async () => {
  const lose = await markLoss();
  await paid('pm_card_visa');
  await lose();
  const whileLocked = async () => {
    await passTime(HOUR_MS);
    expect(await suspects()).toHaveLength(2);
  };
  const lock = { name: 'suspect-periods' };
  await apps.gateway
    .get(Database)
    .run((manager) => exclusively(manager, lock, whileLocked), { timeout: 60_000 });
  await settle();
  expect(await suspects()).toEqual([]);
});

it('books what PayPal gives back after a chargeback, once', async () => {
  const id = await paidAtPayPal();
  at.paypal.reverse(id);
  at.paypal.giveBack(id);
  const [from, to] = [-1, 1].map((hours) => new Date(Date.now() + hours * HOUR_MS).toISOString());
  for (let runs = 0; runs < 2; runs++)
    expect(
      await runPaybelt(['reconcile', 'paypal', '--from', from, '--to', to, '--repair'], apps.env),
    ).toMatchObject({ code: 0 });
  const { data } = await get(`/admin/movements?payment=${id}`);
  expect(data.map(({ kind, amount }: any) => `${kind} ${amount}`).sort()).toEqual([
    'dispute_reversal 78.4000',
    'fee -3.2300',
    'payment 78.4000',
    'payment_reversal -78.4000',
  ]);
  expect(at.paypal.balance()).toEqual({ USD: 7517 });
});

it("has doctor advise BGREWRITEAOF only where Redis's user may not call it, without starting one", async () => {
  const adviceFor = async (...rules: string[]) => {
    await servers.redis.command(
      'ACL',
      'SETUSER',
      'shop',
      'reset',
      'on',
      '>pw',
      '~*',
      '&*',
      '+@all',
      ...rules,
    );
    const REDIS_URL = Object.assign(new URL(apps.env.REDIS_URL!), { username: 'shop', password: 'pw' }).href;
    const { stdout } = await runPaybelt(['doctor', '--json'], { ...apps.env, REDIS_URL });
    return JSON.parse(stdout).findings.filter(({ message }: any) => message.includes('BGREWRITEAOF'));
  };
  expect(await adviceFor()).toEqual([]);
  expect(await adviceFor('-bgrewriteaof')).toMatchObject([{ level: 'advice', server: 'Redis' }]);
  expect(await servers.redis.command('INFO', 'commandstats')).not.toMatch(/bgrewriteaof:calls=[1-9]/);
});
