// Every way of reading payments, on a table of 5,000,000 rows. Filling it takes minutes: with LOOKUPS_DIR set,
// the database is kept in that folder for the next run.
import { startMysql } from '../../apps/cli/src/servers/mysql.js';
import { openDatabase, type TestDatabase } from '../support/database.js';
import { ADMIN_KEY } from '../support/keys.js';
import { startGateway } from '../support/paybelt-process.js';
import { peakMemoryMb } from '../support/processes.js';
import { type Bench, formatNumber } from './harness.js';
import { migrate } from './payment-stacks.js';
import { fillYear, ROWS, ROWS_IN_JANUARY } from './year-of-payments.js';

const TRIES = 5;

type PathAt = (at: { id: string; row: number; day: string }) => string;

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
  'common mode and status, deep': ({ id }) => `/payments?payment_mode=CARD&status=failed&cursor=${id}`,
  'common reference, rare mode': () => '/payments?payment_ref_no=-&payment_mode=BARTER',
  'rare reference, common mode': ({ row }) => `/payments?payment_ref_no=INV-${row + 2}&payment_mode=CHEQUE`,
  'search by reference': ({ row }) => `/admin/payments/search?q=inv-${row}`,
  'search by common reference': () => '/admin/payments/search?q=-',
  'search by idempotency key': ({ row }) => `/admin/payments/search?q=key-${row}`,
  'search by provider id': ({ row }) => `/admin/payments/search?q=pi_${row}`,
  'totals of 31 days': ({ day }) => `/admin/payments/totals?to=${day}`,
  'totals of a year': () => '/admin/payments/totals?from=2026-01-01&to=2026-12-31',
};

// Two values that are each common and never meet are the worst case for an index.
const FINDING_NONE: Record<string, PathAt> = {
  'mode and status that never meet': () => '/payments?payment_mode=CASH&status=succeeded',
  'reference and status that never meet': () => '/payments?payment_ref_no=-&status=succeeded',
  'reference and mode that never meet': () => '/payments?payment_ref_no=-&payment_mode=CHEQUE',
};

export default async function (bench: Bench) {
  const env = await migrate({
    REDIS_URL: (await bench.redis()).url,
    DATABASE_URL: (await mysqlOf(bench)).url,
  });
  const database = openDatabase(env.DATABASE_URL);
  await fillYear(database);

  const gateway = await startGateway(env);
  bench.defer(() => gateway.kill());
  await timeLookups(bench, gateway.url, database);
  await timeExport(bench, gateway, 'to=2026-01-31', ROWS_IN_JANUARY);
  await timeExport(bench, gateway, '', ROWS);
}

async function mysqlOf(bench: Bench) {
  if (!process.env.LOOKUPS_DIR) return bench.mysql();
  const mysql = await startMysql({ dir: process.env.LOOKUPS_DIR });
  bench.defer(() => mysql.stop());
  return mysql;
}

function get(url: string) {
  return fetch(url, { headers: { authorization: `Bearer ${ADMIN_KEY}` } });
}

/** Each try asks for another part of the table, and the slowest is reported. */
async function timeLookups(bench: Bench, url: string, database: TestDatabase) {
  // Opens the gateway's connections.
  await (await get(`${url}/admin/payments/search?q=connect`)).text();
  let row = 0;
  for (const [name, pathAt] of Object.entries({ ...FINDING_SOME, ...FINDING_NONE })) {
    let value = 0;
    for (let attempt = 0; attempt < TRIES; attempt++) {
      row = ((row + 1_234_570) % (ROWS - 200_000)) + 100_000;
      const [{ id, day }] = await database.query(
        `SELECT CONCAT('pay_', LOWER(HEX(id))) AS id, DATE(payment_date) AS day
         FROM payments WHERE payment_id = ${row}`,
      );
      const startedAt = performance.now();
      const response = await get(url + pathAt({ id, row, day }));
      const text = await response.text();
      value = Math.max(value, performance.now() - startedAt);
      if (!response.ok || text.includes('"data":[]') !== name in FINDING_NONE) {
        throw new Error(`Wrong answer to ${name}: ${text.slice(0, 500)}`);
      }
    }
    bench.report({
      name: `5,000,000 rows: ${name}`,
      unit: 'ms',
      value,
      target: 'under 100',
      met: value < 100,
    });
  }
}

async function timeExport(bench: Bench, gateway: { url: string; pid: number }, query: string, rows: number) {
  const startedAt = performance.now();
  let lines = 0;
  for await (const chunk of (await get(`${gateway.url}/admin/payments/export?${query}`)).body!) {
    for (let at = chunk.indexOf(10); at >= 0; at = chunk.indexOf(10, at + 1)) lines++;
  }
  if (lines !== rows + 1) throw new Error(`The export of ${rows} rows has ${lines} lines.`);
  const name = `Export of ${formatNumber(rows)} rows`;
  bench.report({ name, unit: 'rows/s', value: rows / ((performance.now() - startedAt) / 1000) });
  const value = peakMemoryMb(gateway.pid);
  bench.report({ name: `${name}: peak memory`, unit: 'MB', value, target: 'under 200', met: value < 200 });
}
