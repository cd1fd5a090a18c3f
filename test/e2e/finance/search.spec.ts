import fc from 'fast-check';
import { settle } from '#platform';
import { fillYear } from '../../bench/year-of-payments.js';
import { bootProcessor, useApps } from '../../support/apps.js';
import type { TestDatabase } from '../../support/database.js';
import { ADMIN_KEY, NAMED_CLIENTS, SHOP_KEY, SUPPORT_KEY } from '../../support/keys.js';
import { useServers } from '../../support/use-servers.js';

// No test of this file changes a payment. Those that do are in search-index.spec.ts.

const PAYERS = [
  ['Jörg', 'Müller-Lüdenscheidt'],
  ['Zoe\u0308 Anne', "O'Hara"],
  ['ŁUKASZ', 'Straßer'],
  ['Ольга', 'Ёлкина'],
  ['太郎', '田中'],
  ['àáâãäåçèéêëìíîïñòóôõöùúûüý', 'ÝÜÛÚÙÖÕÔÓÒÑÏÎÍÌËÊÉÈÇÅÄÃÂÁÀ'],
  ['Uta', 'Schroederhof'],
  ['علي', 'كريمي'],
];

async function fill(database: TestDatabase) {
  await fillYear(database, 50_000);
  for (const [index, [first, last]] of PAYERS.entries()) {
    await database.query(
      `UPDATE payments SET first_name = ?, last_name = ?, amount = ?, metadata = ? WHERE payment_id = ?`,
      [first, last, 1234.5 + index, JSON.stringify({ 'a"b': `Seat ${index}?` }), 101 + index],
    );
  }
  // As after an import, the order of some rows is not that of their dates.
  await database.query(
    `UPDATE payments SET payment_date = '2026-01-01' + INTERVAL CRC32(id) % 300000 SECOND WHERE payment_id % 17 = 0`,
  );
  // These rows are too large to be indexed in one piece.
  await database.query(
    `UPDATE payments SET metadata = CONCAT('{"note":"', REPEAT('é', 13000), '","box":"box ', payment_id, '"}')
     WHERE payment_id BETWEEN 20001 AND 20099 AND payment_id % 2`,
  );
  // Much cash is canceled, and hardly a cheque.
  await database.query(
    `UPDATE payments SET status = 'canceled' WHERE payment_mode = 'CASH' AND payment_id % 7 = 0 OR payment_id % 4998 = 0`,
  );
  await database.query(
    `UPDATE payments SET order_ref = CONCAT('Cart-', payment_id DIV 3) WHERE payment_id < 99`,
  );
  await database.query('UPDATE payments SET payment_date = NULL WHERE payment_id % 5003 = 0');
  await database.query(`UPDATE payments SET payment_ref_no = '#771042' WHERE payment_id = 107`);
  await database.query(`UPDATE payments SET payment_ref_no = '2025-05128' WHERE payment_id = 108`);
  await database.query(
    `UPDATE payments SET first_name = NULL, last_name = NULL, payer_name = '山田花子' WHERE payment_id = 109`,
  );
  return database.query(
    `SELECT payment_id, CONCAT('pay_', LOWER(HEX(id))) AS id, payment_date, CONCAT_WS(' ', first_name, last_name, payer_name) AS name,
       payment_mode, payment_ref_no, amount, currency, status, client, provider, order_ref
     FROM payments ORDER BY payment_date DESC, payment_id DESC`,
  );
}

const plain = (text: string) => text.normalize('NFD').replace(/\p{M}/gu, '').toLowerCase().replace('ø', 'o');

/** What a filter means, with no index. */
function meets(row: Record<string, any>, { name, from, to, amount, ...equal }: Record<string, string>) {
  return (
    Object.entries(equal).every(([field, value]) => row[field] === value) &&
    (!amount || Number(row.amount) === Number(amount)) &&
    (!from || row.payment_date >= from) &&
    (!to || row.payment_date <= to) &&
    (!name ||
      name
        .split(' ')
        .every((word) => ` ${(row.words ??= plain(row.name).replace(/['-]/g, ' '))}`.includes(` ${word}`)))
  );
}

const FILTERS = fc
  .subarray(
    Object.entries({
      name: ['john', 'smith', 'john smith', 'm', 'j s', 'mu', 'orri', 'zo ce', 'sallber', 'nobody'],
      amount: ['1.5', '250', '499.99'],
      currency: ['USD', 'JPY'],
      client: ['shop', 'counter'],
      provider: ['stripe'],
      order_ref: ['Cart-7'],
      status: ['recorded', 'failed', 'succeeded', 'canceled'],
      payment_mode: ['CASH', 'CARD', 'CHEQUE'],
      payment_ref_no: ['-', 'INV-20000'],
      from: ['2026-01-02 03:00:00'],
      to: ['2026-01-02 12:00:00', '2026-01-03 20:00:00'],
    }),
    { minLength: 1, maxLength: 3 },
  )
  .chain((fields) =>
    fc.record(Object.fromEntries(fields.map(([name, values]) => [name, fc.constantFrom(...values)]))),
  );

describe.each([
  ['before any row is indexed', false],
  ['through the index', true],
])('%s', (_, isIndexed) => {
  // The counters of rows read are the whole server's.
  const servers = useServers({ ownMysql: isIndexed });
  const apps = useApps(servers, { processor: false, env: NAMED_CLIENTS });
  let rows: Record<string, any>[];

  beforeAll(async () => {
    rows = await fill(servers.database);
    if (!isIndexed) return;
    const processor = await bootProcessor(apps.env);
    await settle({ apps: [processor] });
    await processor.close();
    expect(await servers.database.count('payment_search_segments', 'newest IS NOT NULL')).toBe(3);
  }, 180_000);

  async function get(path: string, query: Record<string, string>, key = ADMIN_KEY) {
    const response = await apps.gateway.request('GET', `${path}?${new URLSearchParams(query)}`, { key });
    if (response.status !== 200) throw new Error(response.text);
    return response.body;
  }

  const rowsOf = (page: any): number[] => page.data.map(({ payment_id }: any) => payment_id);
  const search = async (q: string) => rowsOf(await get('/admin/payments/search', { q }));
  const idOf = (row: number) => rows.find(({ payment_id }) => Number(payment_id) === row)!.id;

  it.each([
    ['müller', 101],
    ['LUDEN jor', 101],
    ['mu\u0308ller-lüd', 101],
    ['zoë an', 102],
    ['ohara', 102],
    ['O’Hara', 102],
    ['hara zoe', 102],
    ['lukasz strasser', 103],
    ['елкина', 104],
    ['田中', 105],
    ['aaaaaaceeeeiiiinooooouuuuy', 106],
    ['yuuuuoooooniiiieeeecaaaaaa', 106],
    ['1234.5', 101],
    ['1.235,50 €', 102],
    ['$1,236.50', 103],
    ['Müller 1234,50 EUR', 101],
    ['seat 3?', 104],
    ['o-70', 70],
    ['box 20099', 20099],
    ['inv-72', 72],
    ['pi_70', 70],
    ['mueller luedenscheidt', 101],
    ['schröderhof', 107],
    ['田中太郎', 105],
    ['太郎田中', 105],
    ['山田 花子', 109],
    ['花子', 109],
    ['علی کریمی', 108],
    ['771042', 107],
    ['#05128', 108],
    ['inv 72', 72],
    ['1234.50 usd', 101],
    ['1234.50usd', 101],
    ['inr 1234.50', 101],
  ])('finds %p', async (q, row) => {
    const found = await search(q);
    expect(found).toContain(row);
    if (!/^(müller|zoë an|hara zoe)$/.test(q)) expect(found).toEqual([row]);
  });

  it.each(['denscheidt', 'Lüdenscheidt 1235.50', '%', 'seat', 'INV1234.5', '77104', '田太郎', 'eur 1234.50'])(
    'finds nothing by %p',
    async (q) => {
      expect(await search(q)).toEqual([]);
    },
  );

  it('filters by a metadata value under its key', async () => {
    expect(rowsOf(await get('/payments', { 'metadata[a"b]': 'Seat 1?' }))).toEqual([102]);
    expect(rowsOf(await get('/payments', { 'metadata[order]': 'O-70', 'metadata[channel]': 'web' }))).toEqual(
      [70],
    );
    expect(rowsOf(await get('/payments', { 'metadata[channel]': 'O-70' }))).toEqual([]);
    expect(rowsOf(await get('/payments', { 'metadata[order]': 'o-70' }))).toEqual([]);
  });

  it.each([
    { payment_mode: 'CHEQUE', status: 'canceled' },
    { order_ref: 'Cart-7' },
    { order_ref: 'cart-7' },
    { name: 'smith', status: 'recorded', currency: 'EUR' },
  ])('gives every row of %j', async (filter) => {
    const expected = rows.filter((row) => meets(row, filter)).map(({ payment_id }) => Number(payment_id));
    expect(rowsOf(await get('/payments', { ...filter, limit: '1000' }))).toEqual(expected);
  });

  it('gives the pages that reading every row gives', () =>
    fc.assert(
      fc.asyncProperty(FILTERS, fc.constantFrom(7, 120), async (filter, limit) => {
        const expected = rows.filter((row) => meets(row, filter)).map(({ payment_id }) => Number(payment_id));
        const first = await get('/payments', { ...filter, limit: `${limit}` });
        const second =
          first.next_cursor &&
          (await get('/payments', { ...filter, limit: `${limit}`, cursor: first.next_cursor }));
        expect([...rowsOf(first), ...(second ? rowsOf(second) : [])]).toEqual(expected.slice(0, 2 * limit));
      }),
      { seed: 14, numRuns: isIndexed ? 60 : 10, endOnFailure: true },
    ));

  if (!isIndexed) return;

  async function rowsReadBy(work: () => Promise<unknown>) {
    const rowsRead = async () => {
      const counters = await servers.database.query(`SHOW GLOBAL STATUS WHERE Variable_name IN
      ('Handler_read_next', 'Handler_read_prev', 'Handler_read_key', 'Handler_read_rnd_next')`);
      return counters.reduce((sum, { Value }) => sum + Number(Value), 0);
    };
    const before = await rowsRead();
    await work();
    return (await rowsRead()) - before;
  }

  it.each([
    ['/payments', {}],
    ['/payments', { name: 'john smith' }],
    ['/payments', { currency: 'JPY' }],
    ['/payments', { payment_ref_no: '-', payment_mode: 'CHEQUE' }],
    ['/payments', { client: 'counter', status: 'failed' }],
    ['/payments', { payment_mode: 'CHEQUE', status: 'canceled' }],
    ['/admin/payments/search', { q: 'key-7' }],
    ['/admin/payments/search', { q: 'Lüdenscheidt 1234.50' }],
  ])('answers %s %j from a fraction of the 50,000 rows', async (path, query) => {
    expect(await rowsReadBy(() => get(path, query))).toBeLessThan(15_000);
  });

  it('checks a file against the table without reading the table through', async () => {
    // The rows are short, so that thousands are looked up together.
    const lines = Array.from({ length: 2000 }, (_, row) => `A,B,CASH,${row + 1}`);
    const upload = {
      body: ['first_name,last_name,payment_mode,amount', ...lines].join('\n'),
      headers: { 'content-type': 'text/csv' },
    };
    const read = await rowsReadBy(async () => {
      const { body } = await apps.gateway.request(
        'POST',
        '/admin/payments/import?dry_run=true&date=2026-01-01',
        upload,
      );
      expect(body).toMatchObject({ imported: 2000, errors: [] });
    });
    expect(read).toBeLessThan(10_000);
  });

  it('finds a payment by the shortened id that lists print', async () => {
    const id = idOf(4242);
    for (const q of [`${id.slice(0, 14)}…`, id.slice(0, 14).toUpperCase(), id.slice(4, 14)]) {
      expect(await search(q)).toEqual([4242]);
    }
  });

  it('shows an app only its own payments, and a viewer all', async () => {
    const clientsSeenBy = async (key: string) =>
      new Set((await get('/payments', {}, key)).data.map(({ client }: any) => client));
    expect(await clientsSeenBy(SHOP_KEY)).toEqual(new Set(['shop']));
    expect(await clientsSeenBy(SUPPORT_KEY)).toEqual(new Set(['shop', 'counter', 'default']));
    for (const path of [
      '/payments?client=counter',
      '/admin/payments/search?q=john',
      '/admin/payments/export',
    ]) {
      expect((await apps.gateway.request('GET', path, { key: SHOP_KEY })).status).toBe(403);
    }
  });
});
