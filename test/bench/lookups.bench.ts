// Every way of reading payments, on a table of 5,000,000 rows. Filling it takes minutes: with LOOKUPS_DIR set,
// the database is kept in that folder for the next run.
import { openDatabase, type TestDatabase } from '../support/database.js';
import { ADMIN_KEY } from '../support/keys.js';
import { type Env, startGateway, startProcessor } from '../support/paybelt-process.js';
import { peakMemoryMb } from '../support/processes.js';
import { type Bench, formatNumber } from './harness.js';
import { migrate } from './payment-stacks.js';
import { isIndexed, untilIndexed } from './until-indexed.js';
import { fillYear, ROWS, ROWS_IN_JANUARY } from './year-of-payments.js';

const TRIES = 5;
const SEARCH = '/admin/payments/search?q=';
const YEAR = '/admin/payments/totals?from=2026-01-01&to=2026-12-31';
const YEARS_SUMS = '/admin/movements/sums?from=2026-01-01&to=2026-12-31';

type PathAt = (at: { id: string; row: number; day: string; name: string; amount: string }) => string;

const FINDING_SOME: Record<string, PathAt> = {
  'by id': ({ id }) => `/payments/${id}`,
  timeline: ({ id }) => `/payments/${id}/events`,
  'first page': () => '/payments',
  'deep page': ({ id }) => `/payments?cursor=${id}`,
  'deep page of 1,000': ({ id }) => `/payments?cursor=${id}&limit=1000`,
  'one day': ({ day }) => `/payments?from=${day}&to=${day}`,
  'needs_review list': () => '/payments?status=needs_review',
  'common reference, deep': ({ id }) => `/payments?payment_ref_no=-&cursor=${id}`,
  'common mode, up to a day': ({ day }) => `/payments?payment_mode=CASH&to=${day}`,
  'rare mode': () => '/payments?payment_mode=BARTER',
  'rare currency': () => '/payments?currency=JPY',
  'rare client': () => '/payments?client=kiosk',
  'common client and status, deep': ({ id }) => `/payments?client=shop&status=failed&cursor=${id}`,
  'common reference, rare mode': () => '/payments?payment_ref_no=-&payment_mode=BARTER',
  'rare reference, common mode': ({ row }) => `/payments?payment_ref_no=INV-${row + 2}&payment_mode=CHEQUE`,
  'name and amount': ({ name, amount }) => `/payments?name=${name}&amount=${amount}`,
  'rare metadata': ({ row }) => `/payments?metadata[order]=O-${row}`,
  'search by reference': ({ row }) => `${SEARCH}inv-${row}`,
  'search by the number of a reference': ({ row }) => `${SEARCH}${row}`,
  'search by common reference': () => `${SEARCH}-`,
  'search by idempotency key': ({ row }) => `${SEARCH}key-${row}`,
  'search by provider id': ({ row }) => `${SEARCH}pi_${row}`,
  'search by shortened id': ({ id }) => SEARCH + id.slice(0, 14),
  'search by whole name': ({ name }) => SEARCH + name,
  'search by last name, deep': ({ name, id }) => `${SEARCH}${name.split(' ')[1]}&cursor=${id}`,
  'search by initial and last name': ({ name }) => `${SEARCH}${name[0]} ${name.split(' ')[1]}`,
  'search by one letter': ({ name }) => SEARCH + name[0],
  'search by common name': () => `${SEARCH}smith`,
  'search by amount': ({ amount }) => SEARCH + amount,
  'search by name and amount': ({ name, amount }) => `${SEARCH}${name} ${amount}`,
  'search by metadata value': ({ row }) => `${SEARCH}o-${row}`,
  'totals of 31 days': ({ day }) => `/admin/payments/totals?to=${day}`,
  'totals of a year': () => YEAR,
  'totals of a year in Berlin': () => `${YEAR}&tz=Europe/Berlin`,
  'totals of a year in New York, by mode': () => `${YEAR}&tz=America/New_York&group_by=payment_mode`,
  'totals of a year in Kathmandu': () => `${YEAR}&tz=Asia/Kathmandu`,
  'totals of a year in Adelaide, by mode': () => `${YEAR}&tz=Australia/Adelaide&group_by=payment_mode`,
  'sums of a year': () => `${YEARS_SUMS}&tz=Europe/Berlin`,
  'sums of a year in New York, by month and kind': () =>
    `${YEARS_SUMS}&tz=America/New_York&group_by=month,kind`,
  'sums of a year in Berlin, by day and kind': () => `${YEARS_SUMS}&tz=Europe/Berlin&group_by=day,kind`,
  'sums of a year in Adelaide, by every group': () =>
    `${YEARS_SUMS}&tz=Australia/Adelaide&group_by=day,kind,provider,client,payment_mode`,
  'movements up to a day': ({ day }) => `/admin/movements?to=${day}`,
  'movements of a provider': ({ day }) => `/admin/movements?provider=stripe&to=${day}`,
  'movements of a rare client': () => '/admin/movements?client=kiosk',
};

// Two values that are each common and never meet are the worst case for an index.
const FINDING_NONE: Record<string, PathAt> = {
  'mode and status that never meet': () => '/payments?payment_mode=CASH&status=succeeded',
  'reference and mode that never meet': () => '/payments?payment_ref_no=-&payment_mode=CHEQUE',
  'metadata and a rarer status that never meet': () => '/payments?metadata[channel]=web&status=failed',
  'metadata and a commoner status that never meet': () => '/payments?metadata[channel]=app&status=succeeded',
  'search by names that never meet': () => `${SEARCH}john smith`,
  'search by a misspelt common name': () => `${SEARCH}smithe`,
};

export default async function (bench: Bench) {
  const mysql = await bench.mysql(process.env.LOOKUPS_DIR);
  const env = await migrate({ REDIS_URL: (await bench.redis()).url, DATABASE_URL: mysql.url });
  const database = openDatabase(env.DATABASE_URL);
  await fillYear(database);
  await buildSearchIndex(bench, env, database);

  const forLookups = await startGateway(env);
  bench.defer(() => forLookups.kill());
  await timeLookups(bench, forLookups.url, database);
  bench.report({ name: 'Peak memory of these lookups', unit: 'MB', value: peakMemoryMb(forLookups.pid) });
  await forLookups.kill();

  // A process has only one peak, so the exports get a gateway of their own.
  const gateway = await startGateway(env);
  bench.defer(() => gateway.kill());
  const inJanuary = `payment_date < '2026-02-01' AND status IN ('recorded', 'succeeded')`;
  await timeExport(bench, gateway, 'movements', await database.count('payments', inJanuary));
  await timeExport(bench, gateway, 'payments', ROWS_IN_JANUARY);
}

async function buildSearchIndex(bench: Bench, env: Env, database: TestDatabase) {
  if (await isIndexed(database)) return;
  const processor = await startProcessor(env);
  bench.defer(() => processor.kill());
  const startedAt = performance.now();
  await untilIndexed(database);
  bench.report({
    name: 'Indexing 5,000,000 rows for search',
    unit: 's',
    value: (performance.now() - startedAt) / 1000,
  });
  await processor.kill();
}

function get(url: string) {
  return fetch(url, { headers: { authorization: `Bearer ${ADMIN_KEY}` } });
}

/** Each try asks for another part of the table, and the slowest is reported. */
async function timeLookups(bench: Bench, url: string, database: TestDatabase) {
  // This opens the gateway's connections, and has it compile the code for both kinds of answer.
  for (const path of [`${SEARCH}connect`, `${YEAR}&tz=Europe/Paris`]) await (await get(url + path)).text();
  let row = 0;
  for (const [name, pathAt] of Object.entries({ ...FINDING_SOME, ...FINDING_NONE })) {
    let value = 0;
    for (let attempt = 0; attempt < TRIES; attempt++) {
      row = ((row + 1_234_570) % (ROWS - 200_000)) + 100_000;
      const [payment] = await database.query<Parameters<PathAt>[0]>(
        `SELECT CONCAT('pay_', LOWER(HEX(id))) AS id, DATE(payment_date) AS day, amount,
           CONCAT(first_name, ' ', last_name) AS name
         FROM payments WHERE payment_id = ${row}`,
      );
      const startedAt = performance.now();
      const response = await get(url + pathAt({ ...payment, row }));
      const text = await response.text();
      value = Math.max(value, performance.now() - startedAt);
      if (!response.ok || text.includes('"data":[]') !== name in FINDING_NONE) {
        throw new Error(`Wrong answer to ${name}: ${text.slice(0, 500)}`);
      }
    }
    const target = name.includes('of a year') ? 300 : 200;
    bench.report({
      name: `5,000,000 rows: ${name}`,
      unit: 'ms',
      value,
      target: `under ${target}`,
      met: value < target,
    });
  }
}

async function timeExport(bench: Bench, gateway: { url: string; pid: number }, what: string, rows: number) {
  const startedAt = performance.now();
  let lines = 0;
  for await (const chunk of (await get(`${gateway.url}/admin/${what}/export?to=2026-01-31&tz=Europe/London`))
    .body!) {
    for (let at = chunk.indexOf(10); at >= 0; at = chunk.indexOf(10, at + 1)) lines++;
  }
  if (lines !== rows + 1) throw new Error(`The export of ${rows} rows has ${lines} lines.`);
  const name = `Export of ${formatNumber(rows)} ${what}`;
  bench.report({ name, unit: 'rows/s', value: rows / ((performance.now() - startedAt) / 1000) });
  const value = peakMemoryMb(gateway.pid);
  bench.report({ name: `${name}: peak memory`, unit: 'MB', value, target: 'under 200', met: value < 200 });
}
