import fc from 'fast-check';
import { read } from '../../../../test/support/import-reading.js';
import { decodeBatch } from './import-batch.js';
import type { ImportOptions } from './import-options.js';
import { RepeatCounter } from './repeat-counter.js';

const HEADER = 'payment_date,first_name,last_name,payment_mode,payment_ref_no,amount,currency';

function sheet(...rows: { date?: string; amount?: string; currency?: string; reference?: string }[]) {
  const lines = rows.map(
    ({ date = '2026-01-13', amount = '5', currency = '', reference = '-' }) =>
      `"${date}",Ann,Lee,CASH,${reference},"${amount}",${currency}`,
  );
  return [HEADER, ...lines].join('\n');
}

it.each([
  ['2026-01-13', '2026-01-12T23:00:00'],
  ['2026/1/13 9:15', '2026-01-13T08:15:00'],
  ['20260113', '2026-01-12T23:00:00'],
  ['2026年1月13日 9:15', '2026-01-13T08:15:00'],
  ['13.01.2026 09:15:07', '2026-01-13T08:15:07'],
  ['2026-07-13 09:15:00 CEST', '2026-07-13T07:15:00'],
  ['1/13/2026 9:15 PM PST', '2026-01-14T05:15:00'],
  ['2026-01-13 09:15 Asia/Tokyo', '2026-01-13T00:15:00'],
  ['31/01/26', '2026-01-30T23:00:00'],
  ['13/1/26 09:15', '2026-01-13T08:15:00'],
  ['1/13/2026 12:05 AM', '2026-01-12T23:05:00'],
  ['1/13/2026, 12:05\u202fp.m.', '2026-01-13T11:05:00'],
  ['3/3/2026', '2026-03-02T23:00:00'],
  ['13-Jul-26', '2026-07-12T22:00:00'],
  ['13. März 2026', '2026-03-12T23:00:00'],
  ['January 13th, 2026 at 4:05 PM', '2026-01-13T15:05:00'],
  ['Tue, 13 Jan 2026 09:15:00 GMT', '2026-01-13T09:15:00'],
  ['2026-01-13T09:15:00.999Z', '2026-01-13T09:15:00'],
  ['2026-01-13 09:15:00 +0530', '2026-01-13T03:45:00'],
  ['2026-03-29 02:30', '2026-03-29T01:30:00'],
  ['2026-10-25 02:30', '2026-10-25T00:30:00'],
])('reads the date %p in Berlin', async (date, moment) => {
  const { preview } = await read(sheet({ date }), { timezone: 'Europe/Berlin' });
  expect(preview).toMatchObject([{ payment_date: `${moment}.000Z` }]);
});

it.each([
  ['1234.5', '1234.5000', null],
  ['1.234,50 €', '1234.5000', 'EUR'],
  ['£1,234.50', '1234.5000', 'GBP'],
  ["CHF 1'234.50", '1234.5000', 'CHF'],
  ['1\u00a0234,5 eur', '1234.5000', 'EUR'],
  ['₹12,34,567', '1234567.0000', 'INR'],
  ['1.234.567', '1234567.0000', null],
  ['0,250', '0.2500', null],
  ['80,-', '80.0000', null],
  ['１２３４．５０', '1234.5000', null],
  ['5.00 CR', '5.0000', null],
  ['.5', '0.5000', null],
])('reads the amount %p', async (text, amount, currency) => {
  expect((await read(sheet({ amount: text }))).preview).toMatchObject([{ amount, currency }]);
});

it.each([
  [{ date: '02/03/2026' }, /day first or the month first.* date_order$/],
  [{ date: '26-01-13' }, /year first.* date_order$/],
  [{ date: '25/11/03' }, / date_order$/],
  [{ date: '2026-07-13 09:15 IST' }, /several time zones.* timezone$/],
  [{ date: '2026-07-13 09:15 XYZ' }, /is no time zone/],
  [{ amount: '5.00 DR' }, / skip_outgoing$/],
  [{ date: '2026-01-13 09:15' }, / timezone$/],
  [{ date: '' }, / date$/],
  [{ date: '31.02.2026' }, /is no date/],
  [{ date: '2026-01-13 25:00Z' }, /is no date/],
  [{ date: '46035' }, /format the column as a date/],
  [{ date: '2999-01-01' }, /in the future/],
  [{ amount: '1,250' }, / decimal$/],
  [{ amount: '1.250' }, / decimal$/],
  [{ amount: '$5' }, / currency$/],
  [{ amount: '5K' }, / currency$/],
  [{ amount: '5 €', currency: 'USD' }, /contradicts the currency USD/],
  [{ amount: '(5.00)' }, /above zero/],
  [{ amount: '5.00-' }, /above zero/],
  [{ amount: '1,23,4' }, /is no amount/],
  [{ amount: '1.23450E+03' }, /rounded by a spreadsheet/],
  [{ amount: '0.00001' }, /at most 4 decimals/],
  [{ currency: 'XYZ' }, /no ISO 4217 code/],
  [{ reference: '1.23457E+15' }, /rounded by a spreadsheet/],
  [{ reference: '1,2' }, /8 cells and the header 7/, { currency: 'EUR' }],
])('refuses %j with its line and cause', async (row, detail, more = {}) => {
  const report = await read(sheet({}, { ...row, ...more }));
  expect(report).toMatchObject({ imported: 0, errors: [{ line: 3 }] });
  expect(`${report.errors[0].detail} ${report.errors[0].option}`).toMatch(detail);
});

it('lets a later row or a flag settle the order of dates and the decimal mark', async () => {
  const unsure = { date: '02/03/2026', amount: '1,250' };
  const first = async (file: string, options?: ImportOptions) => (await read(file, options)).preview[0];
  expect(await first(sheet(unsure, { date: '1/13/2026' }, { amount: '9.50' }))).toMatchObject({
    payment_date: '2026-02-03T00:00:00.000Z',
    amount: '1250.0000',
  });
  expect(await first(sheet(unsure), { date_order: 'dmy', decimal: ',' })).toMatchObject({
    payment_date: '2026-03-02T00:00:00.000Z',
    amount: '1.2500',
  });
  expect((await read(sheet({ date: '13/1/2026' }, { date: '1/13/2026' }))).errors).toMatchObject([
    { line: 3, detail: expect.stringContaining('on line 2') },
  ]);
});

it.each([',', ';', '\t', '|'])('finds the header below a title, with the separator %j', async (separator) => {
  const rows = [
    ['Amount', 'for "January", 2026'],
    [],
    [' PAYMENT  date ', '"First\r\nName"', 'Surname', 'payment-mode', 'Ref', 'Amount', 'Till'],
    ['2026-01-13', ' "A,;\t|\nnn"', 'Lee', 'CASH', '="0042"', '5', '2'],
    ['', '', '', ''],
    ['2026-01-13', 'Bo', '', 'CASH', "'-", '5', ''],
  ];
  const { preview, errors, columns } = await read(
    `\ufeff${rows.map((row) => row.join(separator)).join('\r\n')}`,
  );
  expect(preview).toMatchObject([{ line: 5, first_name: 'A,;\t|\nnn', payment_ref_no: '0042' }]);
  expect(errors).toEqual([{ line: 8, detail: 'last_name is missing' }]);
  expect(columns.at(-1)).toEqual({ name: 'Till', field: null });
});

it.each([
  ['', 1, /no header/],
  [
    'Caisse\nJour;Nom;Montant\n1.1.2026;Lee;5',
    2,
    /No column holds payer_name, amount.*"Jour", "Nom", "Montant"/,
  ],
  ['Date,First name,Name,Mode,Amount', 1, /No column holds last_name/],
  ['Date,Name,Amount', 1, /No column holds payment_mode/],
  [`${sheet({})}\nPrinted by till 4`, 3, /1 cell and the header 7.*remark/],
  [`${sheet({})}\n2026-01-13,Ann,Lee,CASH,-,12`, 3, /6 cells and the header 7/],
  [`${HEADER}\n2026-01-13,Ann,Lee,CASH,-,2,500.00,\n2026-01-13,Bo,Lee,CASH,-,2,`, 2, /8 cells/],
  [`${HEADER}\n2026-01-13,Ann,Lee,CASH,-,2,500.00,`, 2, /8 cells/],
  ['Date,Name,Mode,Amount,\n2026-01-13,Ann,CASH,12,50', 2, /5 cells and the header 4/],
  [
    `${HEADER}\n2026-01-13,Ann,Lee,CASH,"desk,5,\n2026-01-13,Bo,Lee,CASH,shelf 30",5,`,
    2,
    /closed only in a later row/,
  ],
  [`${HEADER}\n2026-01-13,"Ann "Jo"y",Lee,CASH,-,5,`, 2, /after its closing quotation mark/],
  [`${sheet({})}\n2026-01-13,"Ann" Jo,Lee,CASH,-,5,`, 3, /after its closing quotation mark/],
  [`${HEADER},Date`, 1, /Both "payment_date" and "Date"/],
  [`${sheet({})}\n2026-01-13,"Ann,Lee\n,,`, 3, /never closed/],
  [Buffer.from(`${sheet({}, {})}\n2026-01-13,Jörg,Lee,CASH,-,5,`, 'latin1'), 4, /name its encoding/],
  [Buffer.from(sheet({}), 'utf16le'), 1, /name its encoding/],
])('names what is wrong with the file %#', async (file, line, detail) => {
  expect((await read(file)).errors[0]).toMatchObject({ line, detail: expect.stringMatching(detail) });
});

it.each([
  ['"Ann" ', 'Ann'],
  ['Ann "Jo"', 'Ann "Jo"'],
  ['"""Jo"" Ann"', '"Jo" Ann'],
  ['"Ann, Jo,\nand Bo, Cy"', 'Ann, Jo,\nand Bo, Cy'],
])('reads the quotes of %p', async (cell, first_name) => {
  expect((await read(`${HEADER}\n2026-01-13,${cell},Lee,CASH,-,5,`)).preview).toMatchObject([{ first_name }]);
});

it('reads UTF-16 of either byte order by its mark', async () => {
  const littleEndian = Buffer.from(`\ufeff${sheet({ reference: 'Ö' })}`, 'utf16le');
  for (const file of [littleEndian, Buffer.from(littleEndian).swap16()]) {
    expect((await read(file)).preview).toMatchObject([{ payment_ref_no: 'Ö' }]);
  }
});

it('asks about three decimals, unless the currency has them or the mark was given', async () => {
  const file = sheet({ amount: '3.400' }, { amount: '7.25' });
  expect((await read(file, { currency: 'EUR' })).errors).toMatchObject([{ line: 2, option: 'decimal' }]);
  for (const options of [{ currency: 'KWD' }, { currency: 'EUR', decimal: '.' as const }]) {
    expect((await read(file, options)).preview[0].amount).toBe('3.4000');
  }
});

it('reads a year of two digits first if it is told so, or if no other order fits', async () => {
  const first = async (file: string, options?: ImportOptions) =>
    (await read(file, options)).preview[0].payment_date;
  expect(await first(sheet({ date: '24/10/05' }), { date_order: 'ymd' })).toMatch('2024-10-05');
  expect(await first(sheet({ date: '24/10/05' }, { date: '24/10/31' }))).toMatch('2024-10-05');
});

it('opens a batch that version 0.2 left in Redis', () => {
  const values = [
    'pay_1',
    'shop',
    'Ann',
    'Lee',
    'CASH',
    '007',
    '5.0000',
    'EUR',
    '[["till","2"]]',
    '86400000',
  ];
  const bare = ['pay_2', 'default', 'Bo', 'Ek', 'CARD', '-', '1.0000', '', '', ''];
  expect(decodeBatch(Buffer.from(`${[...values, ...bare].join('\0')}\0`), 5000)).toMatchObject([
    {
      id: 'pay_1',
      client: 'shop',
      payment_ref_no: '007',
      metadata: { till: '2' },
      payment_date: new Date(86_400_000),
    },
    { id: 'pay_2', status: 'recorded', last_name: 'Ek', currency: undefined, payment_date: new Date(5000) },
  ]);
});

it('gives a row the same id wherever it stands, and equal rows different ones', () =>
  fc.assert(
    fc.asyncProperty(fc.array(fc.constantFrom('1', '2', '3'), { maxLength: 20 }), async (amounts) => {
      const idsOf = async (list: string[]) => (await read(sheet(...list.map((amount) => ({ amount }))))).ids;
      const ids = await idsOf(amounts);
      expect(new Set(ids).size).toBe(amounts.length);
      expect(await idsOf(['2', ...amounts.toReversed()])).toEqual(expect.arrayContaining(ids));
    }),
    { seed: 14, numRuns: 20 },
  ));

it('keeps the id that a row has always had', async () => {
  expect((await read(sheet({}, {}))).ids).toEqual([
    'pay_38bcf56bf9140cb4bf58295c7d7893e4aba41c4a',
    'pay_0dac82bd06cef58c65a26cf2fcf3fe5253a79f6f',
  ]);
});

it('counts repeats while its table grows', () => {
  const counter = new RepeatCounter();
  const hashes = Array.from({ length: 5000 }, (_, index) =>
    (index * 7919).toString(16).padStart(8, '0').repeat(2),
  );
  for (const expected of [0, 1, 2])
    expect(new Set(hashes.map((hash) => counter.count(hash)))).toEqual(new Set([expected]));
});
