import { stringify } from 'csv-stringify/sync';
import { EXPORTED_FIELDS } from '../model/payment-fields.js';
import { toView } from '../model/payment-view.js';
import type { Payment } from '../model/payment.entity.js';

export async function* csvChunks(pages: AsyncIterable<Payment[]>): AsyncGenerator<string> {
  let isFirstPage = true;
  for await (const page of pages) {
    yield toCsv(page, isFirstPage);
    isFirstPage = false;
  }
}

/** A text that a spreadsheet would take for a formula gets an apostrophe. The BOM tells Excel that it is UTF-8. */
function toCsv(payments: Payment[], isFirstPage: boolean): string {
  const rows = payments.map(toView).map((view) => EXPORTED_FIELDS.map((column) => view[column]));
  return stringify(rows, {
    columns: EXPORTED_FIELDS,
    header: isFirstPage,
    bom: isFirstPage,
    record_delimiter: 'windows',
    escape_formulas: true,
    // Spreadsheets of some countries end a cell at a semicolon, after which a formula could start.
    quoted_match: /[;\t\r\n]/,
    cast: {
      string: (value, { index }) =>
        value[0] === '-' && EXPORTED_FIELDS[index].startsWith('amount')
          ? { value, escape_formulas: false }
          : value,
    },
  });
}
