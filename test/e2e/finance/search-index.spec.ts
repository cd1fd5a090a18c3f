import fc from 'fast-check';
import { SearchIndexer, SEGMENT_SIZE } from '#payments';
import { settle } from '#platform';
import { PAYMENTS_PER_TRANSACTION } from '#topology';
import { nameMatches, wordsOfQuery } from '../../../libs/payments/src/model/words.js';
import { useApps } from '../../support/apps.js';
import { COUNTER_KEY, NAMED_CLIENTS, SHOP_KEY } from '../../support/keys.js';
import { aPayment } from '../../support/payments.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';

const servers = useServers({ each: true });
const apps = useApps(servers, { env: NAMED_CLIENTS });

async function searchPage(query: Record<string, string>) {
  const { status, body } = await apps.gateway.request(
    'GET',
    `/admin/payments/search?${new URLSearchParams(query)}`,
  );
  expect(status).toBe(200);
  return { ids: body.data.map(({ id }: any) => id) as string[], cursor: body.next_cursor };
}

const search = async (q: string) => (await searchPage({ q, limit: '1000' })).ids;
const indexedSegments = () => servers.database.count('payment_search_segments', 'newest IS NOT NULL');

async function store(payment: object, key: string, apiKey = SHOP_KEY): Promise<string> {
  const headers = { 'idempotency-key': key, prefer: 'wait=20' };
  const body = aPayment(payment);
  return (await apps.gateway.request('POST', '/payments', { body, headers, key: apiKey })).body.id;
}

/** A segment is indexed once a later one has a payment. */
async function startSegments(...segments: number[]) {
  const rows = segments.map((segment) => `(${segment * SEGMENT_SIZE}, UNHEX(SHA1(${segment})), 'Filler')`);
  await servers.database.query(`INSERT INTO payments (payment_id, id, last_name) VALUES ${rows.join()}`);
}

it('finds exactly the names that a plain scan finds, before and after they are indexed', async () => {
  const letters = fc.constantFrom(..."aeouämöüøåßsÉ'- 山田太김민يیكک");
  const text = (maxLength: number) => fc.string({ unit: letters, minLength: 1, maxLength });
  const names = fc.sample(fc.tuple(text(5), text(5)), { seed: 3, numRuns: 400 });
  await servers.database.query('INSERT INTO payments (payment_id, id, first_name, last_name) VALUES ?', [
    names.map((name, index) => [
      index + 1,
      Buffer.from(String(index).padStart(4, '0').padEnd(40, '0'), 'hex'),
      ...name,
    ]),
  ]);
  const agrees = fc.asyncProperty(
    text(4).filter((q) => wordsOfQuery(q).length > 0),
    async (q) => {
      const expected = names.flatMap((name, index) =>
        nameMatches(name.join(' '), wordsOfQuery(q))
          ? `pay_${String(index).padStart(4, '0').padEnd(40, '0')}`
          : [],
      );
      expect(await search(q)).toEqual(expected.reverse());
    },
  );
  await fc.assert(agrees, { seed: 5, numRuns: 80, endOnFailure: true });
  await startSegments(1);
  await settle();
  expect(await indexedSegments()).toBe(1);
  await fc.assert(agrees, { seed: 5, numRuns: 80, endOnFailure: true });
});

it("pages through all results, with each client's payment under a key first", async () => {
  const named = [await store({ last_name: 'Smith' }, 'a'), await store({ last_name: 'Smithson' }, 'b')];
  const keyed = [await store({}, 'smith'), await store({}, 'smith', COUNTER_KEY)];
  const found: string[] = [];
  for (let cursor = ''; cursor !== null;) {
    const page = await searchPage({ q: 'smith', limit: '1', cursor });
    found.push(...page.ids);
    cursor = page.cursor;
  }
  expect(found).toEqual([...named, ...keyed].reverse());
});

it('drops an erased payer from the index', async () => {
  const id = await store({ last_name: 'Lüdenscheidt', amount: 1234.5, metadata: { seat: 'A 7' } }, 'erased');
  await startSegments(1);
  await settle();
  const copies = () => servers.database.count('payment_search_buckets', `postings LIKE '%denscheidt%'`);
  expect(await copies()).toBe(2);
  await apps.gateway.request('POST', `/admin/payments/${id}/redact`, { body: {} });
  await settle();
  expect(await copies()).toBe(0);
  expect([await search('lüdenscheidt'), await search('a 7'), await search('1234.50')]).toEqual([
    [],
    [],
    [id],
  ]);
});

it('finds a payment that commits into a segment that is indexed already', async () => {
  await store({}, 'first');
  await startSegments(1);
  await settle();
  // With that row gone, the next payment gets a number in the first segment, as one does that commits late.
  await servers.database.query(`DELETE FROM payments WHERE payment_id = ${SEGMENT_SIZE}`);
  await servers.database.query('ALTER TABLE payments AUTO_INCREMENT = 2');
  const id = await store({ last_name: 'Latecomer' }, 'late');
  expect([await indexedSegments(), await servers.database.count('payments', 'payment_id = 2')]).toEqual([
    1, 1,
  ]);
  expect(await search('latecomer')).toEqual([id]);
  await settle();
  expect(await servers.database.count('payment_search_segments', 'changes > 0')).toBe(0);
  expect(await search('latecomer')).toEqual([id]);
});

it('puts off indexing while batches are full, up to a limit, and then catches up', async () => {
  const fullBatch = Array(PAYMENTS_PER_TRANSACTION).fill({});
  const indexer = apps.processor.get(SearchIndexer);
  // A full batch that is dated an hour ahead keeps the indexer waiting, however slowly this test runs.
  const ahead = performance.now() + 3_600_000;
  const now = jest.spyOn(performance, 'now').mockReturnValue(ahead);
  indexer.afterCommit(fullBatch);
  now.mockRestore();
  await startSegments(5, 6, 37);
  await settle();
  expect(await search('filler')).toHaveLength(3);
  expect(await indexedSegments()).toBe(1);

  indexer.afterCommit(fullBatch);
  await until(async () => (await indexedSegments()) === 2);
});
