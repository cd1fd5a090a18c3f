import { parse } from 'csv-parse/sync';
import fc from 'fast-check';
import { DateTime } from 'luxon';
import { createConnection } from 'mysql2/promise';
import { settle } from '#platform';
import { useApps } from '../../support/apps.js';
import { backUp } from '../../support/backup.js';
import { WRONG_MOVEMENT_SUMS } from '../../support/books.js';
import { NAMED_CLIENTS, SUPPORT_KEY } from '../../support/keys.js';
import { acceptPayment, aPayment, postBatch } from '../../support/payments.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';
import { lifeThrough } from '../operations/life.js';

const DECEMBER = 'from=2025-12-01&to=2025-12-31&tz=Europe/Berlin';

const servers = useServers({ each: true });
const apps = useApps(servers, { env: NAMED_CLIENTS });
const { get, post, refund } = lifeThrough(() => apps.gateway);

const close = (through: string, tz = 'Europe/Berlin') => post('/admin/books/close', { through, tz });
const kindsAndAmounts = async (query: string) =>
  (await get(`/admin/movements?${query}`)).data.map(({ kind, amount }: any) => `${kind} ${Number(amount)}`);

async function record(payment_date: string, amount: number, fields = {}) {
  const id = await acceptPayment(
    apps.gateway,
    aPayment({ payment_date, amount, currency: 'EUR', ...fields }),
  );
  await settle();
  return id;
}

async function listAll(query: string) {
  const movements: any[] = [];
  for (let cursor = ''; cursor !== null;) {
    const page = await get(`/admin/movements?${query}&cursor=${cursor}`);
    movements.push(...page.data);
    cursor = page.next_cursor;
  }
  return movements;
}

it('leaves a closed month as it was when its cheque bounces, is refunded or arrives late', async () => {
  const cheque = await record('2025-12-31T22:30:00Z', 250, { payment_mode: 'CHEQUE', payment_ref_no: '=7' });
  const refunded = await record('2025-12-05T10:00:00Z', 30);
  await record('2025-12-31T23:00:00Z', 1);
  expect(await get('/admin/books')).toEqual({ through: null, tz: null, open_from: null, closed_at: null });
  expect((await close('2025-12-31')).body).toMatchObject({
    through: '2025-12-31',
    open_from: '2025-12-31T23:00:00.000Z',
  });
  const december = () =>
    Promise.all([get(`/admin/movements/export?${DECEMBER}`), get(`/admin/movements/sums?${DECEMBER}`)]);
  const closed = await december();
  expect(closed[0].split('\r\n').slice(0, 2)).toEqual([
    'id,kind,amount,currency,booked_at,payment,payment_ref_no,payment_mode,provider,client',
    `mov_${cheque.slice(4)}_0,payment,250.0000,EUR,2025-12-31T23:30:00.000+01:00,${cheque},'=7,CHEQUE,,default`,
  ]);
  expect(closed[1].data).toEqual([{ currency: 'EUR', count: 2, amount: '280.0000' }]);

  await post(`/payments/${cheque}/cancel`, {});
  await refund(refunded, { amount: '12.5' });
  const late = await record('2025-12-24T10:00:00Z', 7);
  await post(`/payments/${late}/cancel`, {});
  await post(`/admin/payments/${refunded}/redact`, {});
  await settle();

  expect(await december()).toEqual(closed);
  expect((await kindsAndAmounts('from=2026-01-02')).sort()).toEqual([
    'payment 7',
    'payment_reversal -250',
    'payment_reversal -7',
    'refund -12.5',
  ]);
  expect(await kindsAndAmounts(`payment=${cheque}`)).toEqual(['payment_reversal -250', 'payment 250']);
  expect((await get(`/admin/movements/sums?payment=${refunded}&group_by=kind`)).data).toEqual([
    { currency: 'EUR', kind: 'payment', count: 1, amount: '30.0000' },
    { currency: 'EUR', kind: 'refund', count: 1, amount: '-12.5000' },
  ]);
  expect((await get('/admin/movements/sums')).data).toEqual([
    { currency: 'EUR', count: 7, amount: '18.5000' },
  ]);
  expect(await get('/admin/movements/export?kind=refund')).toMatch(
    /,client,payout\r\nmov_\w+,refund,-12.5000,/,
  );
  expect(await servers.database.query(WRONG_MOVEMENT_SUMS)).toEqual([]);
});

it('closes only days that are over, only forwards, and not over a suspect period', async () => {
  const answers = [
    await close(DateTime.utc().plus({ hours: 1 }).toISODate(), 'UTC'),
    await close('2025-12-31T10:00'),
    await close('2025-12-31', '+05:07'),
    await post('/admin/books/close', { through: '2025-12-31' }, { key: SUPPORT_KEY }),
    await close('2025-12-31'),
    await close('2025-12-31'),
    await close('2025-11-30'),
  ];
  expect(answers.map(({ status }) => status)).toEqual([400, 400, 400, 403, 200, 200, 409]);
  expect(answers[5].body).toEqual(answers[4].body);

  await servers.database.query(`INSERT INTO suspect_periods (id, cause, starts_at, ends_at, opened_at)
    VALUES ('lost', 1, '2026-02-10', '2026-02-11', '2026-02-11')`);
  expect((await close('2026-02-28')).body).toMatchObject({ status: 409, code: 'suspect_period_open' });
  expect((await close('2026-01-31')).status).toBe(200);
});

it('lets a closing wait for a booking that is under way', async () => {
  // The booking has read what is closed, and now waits for the event log.
  const blocker = await createConnection({ uri: servers.database.url, allowPublicKeyRetrieval: true });
  await record('2025-12-01T10:00:00Z', 1);
  await blocker.query('START TRANSACTION');
  await blocker.query('SELECT * FROM event_log_head FOR UPDATE');
  const waitsIn = (sql: string) =>
    until(() =>
      servers.database.count('information_schema.processlist', `db = DATABASE() AND info LIKE '${sql}%'`),
    );
  await acceptPayment(apps.gateway, aPayment({ payment_date: '2025-12-02T10:00:00Z', amount: 2 }));
  await waitsIn('UPDATE event_log_head');
  const closing = close('2025-12-31');
  await waitsIn('UPDATE _payment_books');
  await blocker.end();
  expect((await closing).status).toBe(200);
  expect(await kindsAndAmounts(DECEMBER)).toEqual(['payment 2', 'payment 1']);
});

it('comes back the same, with its closing, after MySQL has lost the commits', async () => {
  await settle();
  const restore = await backUp(servers.database);
  const id = await record('2025-12-05T10:00:00Z', 30);
  await close('2025-12-31');
  await record('2025-12-06T10:00:00Z', 40);
  await post(`/payments/${id}/cancel`, {});
  await settle();
  const books = () =>
    Promise.all(['books', 'movements', 'movements/sums?group_by=day'].map((path) => get(`/admin/${path}`)));
  const before = await books();
  await restore();
  await settle();
  expect(await books()).toEqual(before);
});

it('lists, exports and sums the same movements under any filter', async () => {
  const payments = fc
    .sample(fc.integer({ min: 0, max: 4 * 86_400 }), { seed: 1, numRuns: 1100 })
    .map((seconds, index) =>
      aPayment({
        payment_date: DateTime.utc(2026, 3, 29).plus({ seconds }).toISO(),
        amount: `${index + 1}.0001`,
        currency: index % 97 === 0 ? 'JPY' : ['EUR', null][index % 2],
      }),
    );
  const ids: string[] = [];
  for (const batch of [payments.slice(0, 1000), payments.slice(1000)]) {
    ids.push(...(await postBatch(apps.gateway, batch)).body.payments.map(({ id }: any) => id));
  }
  await settle();
  await Promise.all(
    ids.filter((_, index) => index % 41 === 0).map((id) => post(`/payments/${id}/cancel`, {})),
  );
  const all = await listAll('limit=1000');
  expect([all.length, new Set(all.map(({ id }) => id)).size]).toEqual([1127, 1127]);

  const filters = fc.record(
    {
      currency: fc.constantFrom('JPY', 'EUR'),
      kind: fc.constantFrom('payment', 'payment_reversal', 'fee'),
      client: fc.constant('default'),
      from: fc.constantFrom('2026-03-30T00:00:00Z', '2026-03-29T07:31:07Z'),
      to: fc.constantFrom('2026-03-31T21:59:59Z', '2026-04-01T11:02:03Z'),
    },
    { requiredKeys: [] },
  );
  await fc.assert(
    fc.asyncProperty(
      filters,
      fc.constantFrom('Europe/Berlin', 'Asia/Kathmandu'),
      fc.constantFrom('day', 'month'),
      async (filter, tz, unit) => {
        const { from = '1970', to = '9999', ...equal } = filter;
        const expected = all.filter(
          (movement) =>
            Object.entries(equal).every(([name, value]) => movement[name] === value) &&
            Date.parse(movement.booked_at) >= Date.parse(from) &&
            Date.parse(movement.booked_at) <= Date.parse(to),
        );
        const query = String(new URLSearchParams({ ...filter, tz }));
        expect(await listAll(`${query}&limit=${Math.ceil(expected.length / 5) + 1}`)).toEqual(expected);
        const exported: any[] = parse(await get(`/admin/movements/export?${query}`), {
          columns: true,
          bom: true,
        });
        expect(exported.map(({ id }) => id)).toEqual(expected.map(({ id }) => id));

        const sums: Record<string, bigint> = {};
        for (const { booked_at, currency, kind, amount } of exported) {
          const key = `${booked_at.slice(0, unit === 'day' ? 10 : 7)} ${currency || null} ${kind}`;
          sums[key] = (sums[key] ?? 0n) + BigInt(amount.replace('.', ''));
        }
        const { data } = await get(`/admin/movements/sums?${query}&group_by=${unit},kind`);
        expect(
          data
            .map(
              (row: any) => `${row[unit]} ${row.currency} ${row.kind},${BigInt(row.amount.replace('.', ''))}`,
            )
            .sort(),
        ).toEqual(Object.entries(sums).map(String).sort());
      },
    ),
    { seed: 2, numRuns: 15, endOnFailure: true, examples: [[{}, 'Europe/Berlin', 'day']] },
  );
  for (const query of ['cursor=1.2', 'kind=gift', 'payment=7']) {
    expect(await get(`/admin/movements?${query}`)).toMatchObject({ status: 400 });
  }
});
