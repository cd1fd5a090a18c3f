import { parse } from 'csv-parse/sync';
import fc from 'fast-check';
import { DateTime } from 'luxon';
import { TotalsCheck } from '#payments';
import { Database, RedisQueueClient } from '#platform';
import { PAYMENTS_QUEUE } from '#topology';
import { useApps } from '../../support/apps.js';
import { runPaybelt } from '../../support/paybelt-process.js';
import { acceptPayment, aPayment, postBatch, WRONG_TOTALS } from '../../support/payments.js';
import { useServers } from '../../support/use-servers.js';

// Among these are offsets of half and three quarters of an hour, clocks that change at midnight or by half an hour,
// a day that was skipped, and an offset of 44 minutes and 30 seconds.
const ZONES_AND_DAYS = [
  ['UTC', '2026-01-01'],
  ['Europe/Berlin', '2026-03-29'],
  ['Europe/Berlin', '2026-10-25'],
  ['Asia/Kolkata', '2026-01-01'],
  ['Asia/Kathmandu', '2026-03-29'],
  ['America/St_Johns', '2026-11-01'],
  ['America/Havana', '2026-11-01'],
  ['America/Santiago', '2026-09-06'],
  ['Australia/Lord_Howe', '2026-10-04'],
  ['Pacific/Kiritimati', '2026-01-01'],
  ['Pacific/Apia', '2011-12-30'],
  ['Africa/Monrovia', '1969-12-31'],
];
const SECONDS_AROUND = fc.oneof(
  fc.integer({ min: -2 * 86_400, max: 2 * 86_400 }),
  fc
    .tuple(fc.integer({ min: -192, max: 192 }), fc.constantFrom(-1, 0))
    .map(([quarter, more]) => quarter * 900 + more),
);

const servers = useServers();
const apps = useApps(servers);
const get = async (path: string, query: Record<string, string>) => {
  const response = await apps.gateway.request('GET', `${path}?${new URLSearchParams(query)}`);
  if (response.status !== 200) throw new Error(response.text);
  return response.body;
};
const totals = async (query: Record<string, string>) => (await get('/admin/payments/totals', query)).data;
const around = (day: string, seconds: number) => DateTime.fromISO(day, { zone: 'utc' }).plus({ seconds });

async function store(payments: object[]) {
  expect((await postBatch(apps.gateway, payments)).status).toBe(202);
  await apps.gateway.get(RedisQueueClient).inspector.untilIdle(PAYMENTS_QUEUE);
}

beforeAll(async () => {
  for (const [seed, day] of [...new Set(ZONES_AND_DAYS.map(([, day]) => day))].entries()) {
    await store(
      fc.sample(SECONDS_AROUND, { seed, numRuns: 250 }).map((seconds, index) =>
        aPayment({
          payment_date: around(day, seconds).toISO(),
          amount: `${index + 1}.0001`,
          currency: ['EUR', null][index % 2],
          payment_mode: ['CASH', 'Cash', 'CARD'][index % 3],
        }),
      ),
    );
  }
});

function sumUp(rows: { day: string; currency: any; payment_mode?: string; count: number; amount: string }[]) {
  const sums: Record<string, [number, bigint]> = {};
  for (const { day, currency, payment_mode, count, amount } of rows) {
    const sum = (sums[`${day} ${currency || null} ${payment_mode?.toUpperCase()}`] ??= [0, 0n]);
    sum[0] += count;
    sum[1] += BigInt(amount.replace('.', ''));
  }
  return Object.fromEntries(Object.entries(sums).map(([key, sum]) => [key, sum.join()]));
}

it.each(ZONES_AND_DAYS)('agree with the list and the export in %s around %s', (tz, day) =>
  fc.assert(
    fc.asyncProperty(
      fc.tuple(SECONDS_AROUND, SECONDS_AROUND).map((bounds) => bounds.sort((a, b) => a - b)),
      fc.constantFrom('yyyy-MM-dd', 'yyyy-MM-dd HH:mm:ss', "yyyy-MM-dd'T'HH:mm:ss'+01:00'"),
      fc.boolean(),
      async (bounds, format, byMode) => {
        const [from, to] = bounds.map((seconds) => around(day, seconds).toFormat(format));
        const period = { from, to, tz };
        const asTotals = (payments: any[]) =>
          sumUp(
            payments.map((payment) => ({
              ...payment,
              day: DateTime.fromISO(payment.payment_date, { zone: tz }).toISODate(),
              payment_mode: byMode ? payment.payment_mode : undefined,
              count: 1,
            })),
          );
        const rows = await totals({ ...period, group_by: byMode ? 'payment_mode' : '' });
        const expected = asTotals((await get('/payments', { ...period, limit: '1000' })).data);
        expect(sumUp(rows)).toEqual(expected);
        expect(rows).toHaveLength(Object.keys(expected).length);
        expect(
          asTotals(parse(await get('/admin/payments/export', period), { columns: true, bom: true })),
        ).toEqual(expected);
      },
    ),
    {
      seed: day.length + tz.length,
      numRuns: 5,
      examples: [[[-172_800, 172_800], 'yyyy-MM-dd', true]],
      endOnFailure: true,
    },
  ),
);

it('count all payments over the widest period', async () => {
  const rows = await totals({ from: '1000-01-01', to: '9999-12-31', tz: 'Asia/Kolkata' });
  expect(rows.reduce((sum: number, { count }: any) => sum + count, 0)).toBe(
    await servers.database.count('payments'),
  );
});

it('show a refund on the day that it was made, to the second', async () => {
  const payment = aPayment({ payment_date: '2019-06-01T12:00:00Z', amount: 30, currency: 'CHF' });
  const id = await acceptPayment(apps.gateway, payment);
  const headers = { 'idempotency-key': 'refund', prefer: 'wait=20' };
  const refund = await apps.gateway.request('POST', `/payments/${id}/refunds`, {
    body: { amount: '12.5' },
    headers,
  });
  const at = DateTime.fromISO(refund.body.created_at, { zone: 'Asia/Kathmandu' });
  const inFrancs = async (period: Record<string, string>) =>
    (await totals({ tz: 'Asia/Kathmandu', group_by: 'payment_mode', ...period })).filter(
      ({ currency }: any) => currency === 'CHF',
    );
  const common = { currency: 'CHF', status: 'recorded', payment_mode: 'CASH' };
  const refunded = { ...common, day: at.toISODate(), count: 0, amount: '0.0000', refunded: '12.5000' };
  const paid = { ...common, day: '2019-06-01', count: 1, amount: '30.0000', refunded: '0.0000' };
  expect(await inFrancs({ from: '2019-01-01' })).toEqual([refunded, paid]);
  expect(await inFrancs({ from: at.toISO()!, to: at.toISO()! })).toEqual([refunded]);
  expect(await inFrancs({ from: '2019-01-01', to: at.minus({ seconds: 1 }).toISO()! })).toEqual([paid]);
});

it('are checked and rebuilt by `paybelt totals` after a change in SQL', async () => {
  const command = (...flags: string[]) => runPaybelt(['totals', ...flags], apps.env);
  await store([aPayment({ payment_date: '2020-02-02T10:00:00Z', amount: 5 })]);
  await servers.database.query(`UPDATE payments SET amount = 7 WHERE payment_date = '2020-02-02 10:00:00'`);
  const { code, stdout } = await command('--json');
  expect([code, JSON.parse(stdout).differences]).toEqual([
    1,
    [
      {
        day: '2020-02-02',
        currency: null,
        status: 'recorded',
        count: 0,
        amount: '2.0000',
        refunded: '0.0000',
      },
    ],
  ]);
  expect(await command('--rebuild')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('are rebuilt'),
  });
  expect(await servers.database.query(WRONG_TOTALS)).toEqual([]);
});

it('come out right when several rebuilds run while payments are stored', async () => {
  await servers.database.query('DELETE FROM payment_totals_by_period');
  const check = new TotalsCheck(apps.processor.get(Database));
  let isRebuilt = false;
  const intake = (async () => {
    while (!isRebuilt) await store([aPayment({ payment_date: '2026-01-01T00:00:00Z' }), aPayment()]);
  })();
  await Promise.all([check.rebuild(), check.rebuild(), check.rebuild()]);
  isRebuilt = true;
  await intake;
  expect(await check.differences()).toEqual([]);
});
