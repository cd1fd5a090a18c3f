import { parse } from 'csv-parse/sync';
import { settle } from '#platform';
import { RedisQueueClient } from '#queue';
import { PAYMENT_EVENTS_EXCHANGE, PAYMENTS_QUEUE } from '#topology';
import { PaymentRows } from '../../../libs/payments/src/reading/payment-rows.js';
import { migrateDatabase, useApps } from '../../support/apps.js';
import { createDatabase } from '../../support/database.js';
import { ADMIN_KEY } from '../../support/keys.js';
import { aPayment, postBatch, postPayment, untilStatus, WRONG_TOTALS } from '../../support/payments.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';

const SEVEN_COLUMNS = 'payment_id, payment_date, first_name, last_name, payment_mode, payment_ref_no, amount';
const oldTable = (amountType: string) => `CREATE TABLE payments (
  payment_id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY, payment_date DATETIME, first_name VARCHAR(50),
  last_name VARCHAR(50), payment_mode VARCHAR(255), payment_ref_no VARCHAR(255), amount ${amountType}
) DEFAULT CHARSET = latin1`;

/** A deployment that adopts a table of seven columns. Tests that store payments each need their own. */
function useAdoptedTable({ each = false } = {}) {
  const servers = useServers({ each });
  const oldRows = () =>
    servers.database.query(`SELECT ${SEVEN_COLUMNS} FROM payments WHERE payment_id <= 9 ORDER BY 1`);
  const beforeAdoption: unknown[] = [];

  (each ? beforeEach : beforeAll)(async () => {
    await servers.database.query(oldTable('DECIMAL(17,4)'));
    await servers.database.query(`INSERT IGNORE INTO payments VALUES
    (1, '2020-03-01 00:00:00', 'José', 'Müller', 'CASH', 'aB3', 10.5),
    (2, '2020-03-01 23:59:59', '=1+1', '@SUM(A1)', 'Cash', 'Ab3', -3),
    (3, '2020-03-02 00:00:00', 'a,"b"\nc', 'x;=1', 'CHEQUE', '-', 0),
    (4, NULL, NULL, NULL, NULL, NULL, NULL),
    (5, '2020-03-01 23:59:59', '', 'DOE', 'CASH', '-', NULL),
    (6, '0000-00-00 00:00:00', 'ZERO', 'DATE', 'CASH', '-', 1),
    (8, NULL, 'NO', 'MODE', NULL, '-', 1),
    (9, NULL, 'NO', 'DATE', 'CASH', '-', 1)`);
    beforeAdoption.push(...(await oldRows()));
    const client = new RedisQueueClient({ url: servers.redis.url });
    await client.bind(PAYMENT_EVENTS_EXCHANGE, 'watcher', { topics: ['payment.*'], plain: true });
    await client.close();
  });

  const apps = useApps(servers);
  const get = (path: string) => apps.gateway.request('GET', path);
  const queue = () => apps.gateway.get(RedisQueueClient);

  async function rowsListed(query: string) {
    const rows: number[] = [];
    for (let cursor = ''; cursor !== null;) {
      const { body } = await get(`/payments?limit=2&cursor=${cursor}&${query}`);
      rows.push(...body.data.map((payment: any) => payment.payment_id));
      cursor = body.next_cursor;
    }
    return rows;
  }

  async function exported(query: string) {
    const { text } = await get(`/admin/payments/export?${query}`);
    return parse(text, { columns: true, bom: true }) as Record<string, string>[];
  }
  return { servers, apps, get, queue, rowsListed, exported, oldRows, beforeAdoption };
}

describe('an adopted table', () => {
  const { servers, get, rowsListed, exported, oldRows, beforeAdoption } = useAdoptedTable();

  it('keeps every row as it was, as a recorded payment with an id', async () => {
    expect(await oldRows()).toEqual(beforeAdoption);
    const { data } = (await get('/payments')).body;
    expect(new Set(data.map(({ id }: any) => id)).size).toBe(8);
    for (const payment of data)
      expect((await get(`/payments/${payment.id}`)).body).toEqual({ ...payment, status: 'recorded' });
    expect(data.at(-1)).toMatchObject({ payment_id: 4, payment_date: null, first_name: null, amount: null });
    expect(await servers.database.query(WRONG_TOTALS)).toEqual([]);
  });

  it('is left alone if an amount or a date would be rounded, and is widened otherwise', async () => {
    const database = await createDatabase();
    const env = { ...servers.env, DATABASE_URL: database.url };
    await database.query(oldTable('DECIMAL(12,6)').replace('DATETIME', 'DATETIME(3)'));
    await database.query(`INSERT INTO payments (payment_id, amount, payment_date)
      VALUES (1, 1.00005, NULL), (2, 2, '2020-01-01 00:00:00.6'), (3, 2, '2020-01-01')`);
    for (const column of ['amount', 'payment_date']) {
      await expect(migrateDatabase(env)).rejects.toThrow(`cannot hold every ${column}`);
      expect(await database.query('SHOW COLUMNS FROM payments')).toHaveLength(7);
      await database.query('DELETE FROM payments ORDER BY payment_id LIMIT 1');
    }
    await migrateDatabase(env);
    expect(await database.query('SELECT amount FROM payments')).toEqual([{ amount: '2.0000' }]);
    await database.close();
  });

  it.each([
    ['', [3, 5, 2, 1, 6, 9, 8, 4]],
    ['status=Recorded&payment_mode=&from=', [3, 5, 2, 1, 6, 9, 8, 4]],
    ['status=pending', []],
    ['payment_mode=cash', [5, 2, 1, 6, 9]],
    ['payment_ref_no=aB3', [1]],
    ['payment_ref_no=-', [3, 5, 6, 9, 8]],
    ['payment_ref_no=-&payment_mode=CASH&status=recorded', [5, 6, 9]],
    [`payment_ref_no=${encodeURIComponent("' OR 1 -- ?:x")}`, []],
    ['from=2020-03-01&to=2020-03-01', [5, 2, 1]],
    ['to=2020-03-01', [5, 2, 1]],
    ['from=2020-03-01T23:59:59.500Z', [3, 5, 2]],
    ['from=2020-03-02T02:00+02:00', [3]],
    ['from=2020-03-02%2000:00:00', [3]],
  ])('pages through ?%s, newest first', async (query, rows) => {
    expect(await rowsListed(query)).toEqual(rows);
  });

  it.each([
    'status=paid',
    'from=01/02/2020',
    'to=2020-02-30',
    'to=2020-02-03T25:00',
    'limit=0',
    'limit=x',
    'cursor=7',
    `cursor=pay_${'0'.repeat(40)}`,
    'payment_mode=a&payment_mode=b',
    'sort=x',
  ])('refuses ?%s by name', async (query) => {
    expect(await get(`/payments?${query}`)).toMatchObject({
      status: 400,
      text: expect.stringContaining(query.split('=')[0]),
    });
  });

  it('is exported as CSV in which text stays text and amounts stay numbers', async () => {
    expect(await exported('from=2020-01-01&to=2020-12-31')).toMatchObject([
      { first_name: 'a,"b"\nc', last_name: 'x;=1', amount: '0.0000' },
      { payment_id: '5', amount: '' },
      { first_name: "'=1+1", last_name: "'@SUM(A1)", amount: '-3.0000' },
      { first_name: 'José', payment_date: '2020-03-01T00:00:00.000Z' },
    ]);
    expect(await exported('to=2020-03-01T12:00&tz=America/St_Johns')).toMatchObject([
      { payment_date: '2020-02-29T20:30:00.000-03:30' },
    ]);
    expect((await get('/admin/payments/export?status=failed')).text).toMatch(
      /^\uFEFF?id,payment_id,.*metadata,amount_captured,amount_refunded,dispute,client,updated_at,payer_name.*\r\n$/,
    );
  });

  it('has a movement for each row with a date', async () => {
    const { data } = (await get('/admin/movements')).body;
    expect(data.map(({ amount }: any) => amount)).toEqual(['0.0000', '0.0000', '-3.0000', '10.5000']);
    expect((await get('/admin/movements/sums')).body.data).toEqual([
      { currency: null, count: 4, amount: '7.5000' },
    ]);
  });
});

describe('the admin routes', () => {
  const { servers, apps, get, queue, exported } = useAdoptedTable({ each: true });

  it('total by day, currency and status', async () => {
    await postBatch(
      apps.gateway,
      ['0.1', '0.2'].map((amount) => aPayment({ amount, currency: 'EUR' })),
    );
    await settle();
    expect((await get('/admin/payments/totals?to=2020-03-02')).body.data).toEqual([
      {
        day: '2020-03-02',
        currency: null,
        status: 'recorded',
        count: 1,
        amount: '0.0000',
        refunded: '0.0000',
      },
      {
        day: '2020-03-01',
        currency: null,
        status: 'recorded',
        count: 3,
        amount: '7.5000',
        refunded: '0.0000',
      },
    ]);
    expect((await get('/admin/payments/totals')).body.data).toMatchObject([
      { currency: 'EUR', count: 2, amount: '0.3000' },
    ]);
  });

  it('search by id, reference and idempotency key, queued payments too', async () => {
    const found = async (q: string) =>
      (await get(`/admin/payments/search?q=${encodeURIComponent(q)}`)).body.data.map(
        ({ id, status }: any) => [id, status],
      );
    await queue().inspector.pause(PAYMENTS_QUEUE);
    const { id } = (
      await postPayment(apps.gateway, aPayment({ first_name: '😀', payment_ref_no: 'Inv-77' }), 'my key')
    ).body;
    const batch = (await postBatch(apps.gateway, [aPayment(), aPayment()], 'run')).body.payments;
    expect([await found('my key'), await found(id)]).toEqual(Array(2).fill([[id, 'queued']]));

    await queue().inspector.resume(PAYMENTS_QUEUE);
    await untilStatus(apps.gateway, batch[1].id, 'recorded');
    for (const q of [` ${id} `, 'my key', 'INV-77']) expect(await found(q)).toEqual([[id, 'recorded']]);
    expect(await found('run[1]')).toEqual([[batch[1].id, 'recorded']]);
    expect(await found('nothing')).toEqual([]);
  });

  it('export each row once over several pages, and cut the file off if MySQL fails midway', async () => {
    for (const size of [1000, 1000, 7])
      await postBatch(apps.gateway, Array(size).fill(aPayment({ payment_mode: 'BULK' })));
    await settle();
    const ids = (await exported('payment_mode=BULK')).map(({ id }) => id);
    expect([ids.length, new Set(ids).size]).toEqual([2007, 2007]);

    const rows = apps.gateway.get(PaymentRows);
    const firstPage = await rows.newest({ selection: { statuses: ['recorded'] }, limit: 500 });
    let fail!: (error: Error) => void;
    const secondPage = new Promise<never>((_, reject) => (fail = reject));
    const page = jest.spyOn(rows, 'newest').mockResolvedValueOnce(firstPage).mockReturnValueOnce(secondPage);
    const response = await fetch(`${apps.gateway.url}/admin/payments/export`, {
      headers: { authorization: `Bearer ${ADMIN_KEY}` },
    });
    await until(() => page.mock.calls.length === 2);
    fail(new Error('MySQL is gone'));
    await expect(response.text()).rejects.toThrow('terminated');
    page.mockRestore();
  });

  it('publish a new payment as GET shows it, and no adopted one', async () => {
    const { id } = (await postPayment(apps.gateway, aPayment({ metadata: { a: 'b' } }))).body;
    await settle();
    const data = (await get(`/payments/${id}`)).body;
    const events = await until(async () => {
      const all = (await queue().command('watcher', 'LRANGE', 'watcher', 0, -1)) as string[];
      return all.at(-1)?.includes(id) && all;
    });
    expect(events).toHaveLength(await servers.database.count('payments', 'payment_id > 9'));
    expect(JSON.parse(events.at(-1)!)).toEqual({
      id: `evt_${id.slice(4)}_0`,
      type: 'payment.recorded',
      sequence: 0,
      timestamp: data.payment_date,
      data,
    });
  });
});
