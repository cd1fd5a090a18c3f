import { Readable } from 'node:stream';
import type { Database } from '#platform';
import { ConventionSettled } from '../../libs/payments/src/import/convention.js';
import { openCsv } from '../../libs/payments/src/import/csv-records.js';
import { DateReader } from '../../libs/payments/src/import/date-reader.js';
import { FileCheck } from '../../libs/payments/src/import/file-check.js';
import { decodeBatch } from '../../libs/payments/src/import/import-batch.js';
import type { ImportOptions } from '../../libs/payments/src/import/import-options.js';
import { MoneyReader } from '../../libs/payments/src/import/money-reader.js';

const NOW = Date.UTC(2027, 0, 1);
const EMPTY_DATABASE = { run: (work: any) => work({ query: async () => [] }) } as Database;

/** Checks a file as an import into an empty database does, and gives the report with the payments that it would store. */
export async function read(file: string | Buffer, options: ImportOptions = {}) {
  const bytes = Buffer.from(file);
  const chunks = [bytes.subarray(0, 700), bytes.subarray(700)];
  const readers = { dates: new DateReader(options, NOW), money: new MoneyReader(options) };
  for (;;) {
    const check = new FileCheck(EMPTY_DATABASE, { options, client: 'default', ...readers });
    const rows: string[] = [];
    try {
      for await (const batch of check.newPayments(() => openCsv(Readable.from(chunks), options)))
        rows.push(...batch);
    } catch (error) {
      if (error instanceof ConventionSettled) continue;
      throw error;
    }
    const payments = decodeBatch(Buffer.from(rows.join('')), NOW);
    return { ...check.report, payments, ids: payments.map(({ id }) => id) };
  }
}
