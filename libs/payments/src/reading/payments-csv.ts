import { stringify } from 'csv-stringify/sync';
import { type PaymentView, toView } from '../model/payment-view.js';
import type { Payment } from '../model/payment.entity.js';

const COLUMNS: (keyof PaymentView)[] = [
  'id',
  'payment_id',
  'payment_date',
  'first_name',
  'last_name',
  'payment_mode',
  'payment_ref_no',
  'amount',
  'currency',
  'status',
  'status_reason',
  'provider',
  'payment_method',
  'provider_id',
  'metadata',
  'amount_captured',
  'amount_refunded',
  'dispute',
  'client',
  'updated_at',
];

export async function* csvChunks(pages: AsyncIterable<Payment[]>): AsyncGenerator<string> {
  let isFirstPage = true;
  for await (const page of pages) {
    yield toCsv(page, isFirstPage);
    isFirstPage = false;
  }
}

/** A text that a spreadsheet would take for a formula gets an apostrophe. The BOM tells Excel that it is UTF-8. */
function toCsv(payments: Payment[], isFirstPage: boolean): string {
  const rows = payments.map(toView).map((view) => COLUMNS.map((column) => view[column]));
  return stringify(rows, {
    columns: COLUMNS,
    header: isFirstPage,
    bom: isFirstPage,
    record_delimiter: 'windows',
    escape_formulas: true,
    // Spreadsheets of some countries end a cell at a semicolon, after which a formula could start.
    quoted_match: /[;\t\r\n]/,
    cast: {
      string: (value, { index }) =>
        value[0] === '-' && COLUMNS[index].startsWith('amount') ? { value, escape_formulas: false } : value,
    },
  });
}
