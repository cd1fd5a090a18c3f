import { read } from '../../../../test/support/import-reading.js';
import type { ImportOptions } from './import-options.js';

/** Each payment in one line, and the skipped lines by their reason. */
async function outcome(lines: string[], options?: ImportOptions) {
  const { payments, skipped_rows, errors } = await read(lines.join('\r\n'), options);
  expect(errors).toEqual([]);
  return {
    payments: payments.map((each) =>
      [
        each.payment_date.toISOString().slice(0, 16),
        each.payer_name,
        each.payment_mode,
        each.payment_ref_no,
        each.amount,
        each.currency,
      ].join('|'),
    ),
    skipped: Object.fromEntries(skipped_rows.map(({ reason, lines }) => [reason, lines])),
  };
}

const STRIPE = [
  'id,Created date (UTC),Amount,Amount Refunded,Currency,Captured,Converted Amount,Description,Fee,Mode,Payment Source Type,Status,Customer Email,Card Name,order (metadata)',
  'ch_3AAAAAAAAAAAAAAAAA1,2026-05-04 18:37:41,"1,061.80",0.00,usd,true,990.00,Lamp,3.10,Live,card,Paid,ann@example.com,Ann Lee,71',
  'ch_3AAAAAAAAAAAAAAAAA2,2026-05-04 19:00:00,20.00,5.00,eur,true,20.00,Shade,0.50,Live,card,Paid,bo@example.com,,',
  'ch_3AAAAAAAAAAAAAAAAA3,2026-05-04 19:10:00,20.00,0.00,eur,false,,Shade,0.00,Live,card,Failed,,,',
  'ch_3AAAAAAAAAAAAAAAAA4,2026-05-04 19:20:00,20.00,20.00,eur,true,20.00,Shade,0.50,Live,card,Refunded,,,',
];

it("reads Stripe's payments", async () => {
  expect(await outcome(STRIPE, { timezone: 'Asia/Tokyo' })).toEqual({
    payments: [
      '2026-05-04T18:37|Ann Lee|card|ch_3AAAAAAAAAAAAAAAAA1|1061.8000|USD',
      '2026-05-04T19:00|bo@example.com|card|ch_3AAAAAAAAAAAAAAAAA2|20.0000|EUR',
    ],
    skipped: { 'The payment was not captured': [4], 'The status is "Refunded"': [5] },
  });
  const { payments, notes } = await read(STRIPE.join('\n'));
  expect(payments[0].metadata).toEqual({ order: '71' });
  expect(notes).toContainEqual(expect.stringMatching(/^1 of the new payments have refunds.*line 3/));
});

it('knows a row by its long id, whichever columns were exported', async () => {
  const narrow = 'id,Created (UTC),Amount,Currency\nch_3AAAAAAAAAAAAAAAAA1,2026-05-04 18:37,1061.80,usd';
  expect((await read(narrow, { mode: 'STRIPE' })).ids).toEqual([(await read(STRIPE.join('\n'))).ids[0]]);
});

it("reads PayPal's activity, in which not all that comes in is a sale", async () => {
  const row = (time: string, name: string, type: string, gross: string, id: number, impact = 'Credit') =>
    `"07/14/2026","${time}","PDT","${name}","${type}","Completed","USD","${gross}","0.00","${gross}","5AB0000000000000${id}","","${impact}"`;
  const file = [
    '\ufeff"Date","Time","TimeZone","Name","Type","Status","Currency","Gross","Fee","Net","Transaction ID","Invoice Number","Balance Impact"',
    row('23:30:00', 'Ann Lee', 'General Authorization', '80.00', 1, 'Memo'),
    row('23:31:00', 'Ann Lee', 'Express Checkout Payment', '80.00', 2),
    row('23:32:00', '', 'Bank Deposit to PP Account ', '500.00', 3),
    row('23:33:00', '', 'General Withdrawal', '-75.00', 4, 'Debit'),
  ];
  expect((await read(file.join('\n'), { mode: 'PAYPAL' })).errors).toMatchObject(
    [2, 4, 5].map((line) => ({ line, option: 'skip_outgoing' })),
  );
  expect(await outcome(file, { mode: 'PAYPAL', skip_outgoing: true })).toEqual({
    payments: ['2026-07-15T06:31|Ann Lee|PAYPAL|5AB00000000000002|80.0000|USD'],
    skipped: {
      'The type is "General Authorization"': [2],
      'The type is "Bank Deposit to PP Account"': [4],
      'The amount is not above zero': [5],
    },
  });
});

it("reads Square's transactions, whose customers are mostly unknown", async () => {
  const file = [
    'Date,Time,Time Zone,Gross Sales,Tip,Total Collected,Card,Cash,Net Total,Transaction ID,Payment ID,Description,Event Type,Customer Name,Transaction Status',
    '2026-08-22,09:14:03,Mountain Time (US & Canada),$10.00,$1.00,$11.00,$11.00,$0.00,$10.60,sqAAAAAAAAAAAAAAA1,p1,Tea,Payment,,Complete',
    '2026-08-22,09:15:00,London,$4.50,$0.00,$4.50,$0.00,$4.50,$4.50,sqAAAAAAAAAAAAAAA2,p2,Bun,Payment,Bo Ek,Complete',
    '2026-08-22,09:16:00,London,-$4.50,$0.00,-$4.50,$0.00,-$4.50,-$4.50,sqAAAAAAAAAAAAAAA2,p2,Bun,Refund,Bo Ek,Complete',
  ];
  expect(await outcome(file, { mode: 'SQUARE', currency: 'USD', skip_outgoing: true })).toEqual({
    payments: [
      '2026-08-22T15:14|-|SQUARE|sqAAAAAAAAAAAAAAA1|11.0000|USD',
      '2026-08-22T08:15|Bo Ek|SQUARE|sqAAAAAAAAAAAAAAA2|4.5000|USD',
    ],
    skipped: { 'The amount is not above zero': [4] },
  });
});

it.each([
  [
    'with a column for each direction',
    [
      'Account,12345678',
      'Date,Description,Paid out (£),Paid in (£),Balance',
      '13 Mar 2026,Balance brought forward,,,90.00',
      '13 Mar 2026,ANN LEE,,"1,200.00","1,290.00"',
      '14 Mar 2026,RENT,700.00,,590.00',
      ',Totals,700.00,"1,200.00",',
    ],
    {
      payments: ['2026-03-13T00:00|ANN LEE|BANK|-|1200.0000|GBP'],
      skipped: { 'The row is a sum or a balance': [3, 6], 'The amount is not above zero': [5] },
    },
  ],
  [
    'whose rows end with a separator',
    [
      'Details,Posting Date,Description,Amount,Type,Balance,Check or Slip #',
      'CREDIT,03/13/2026,"ANN LEE",250.00,ACH_CREDIT,300.00,,',
      'DEBIT,03/14/2026,"RENT",-70.00,ACH_DEBIT,230.00,,',
    ],
    {
      payments: ['2026-03-13T00:00|ANN LEE|BANK|-|250.0000|'],
      skipped: { 'The amount is not above zero': [3] },
    },
  ],
  [
    'in German, with the direction in a column',
    [
      'Buchungstag;Auftraggeber/Empfänger;Verwendungszweck;Betrag (EUR);Soll/Haben',
      '13.03.2026;Jörg Roth;RE 17;1.200,00;H',
      '14.03.2026;Stadtwerke;Strom;80,00;S',
      '31.03.2026;;Endsaldo;1.120,00;H',
    ],
    {
      payments: ['2026-03-13T00:00|Jörg Roth|BANK|RE 17|1200.0000|EUR'],
      skipped: { 'The type is "S"': [3], 'The row is a sum or a balance': [4] },
    },
  ],
])("reads a bank's statement %s", async (_, file, expected) => {
  expect(await outcome(file, { mode: 'BANK', skip_outgoing: true })).toEqual(expected);
});

it('takes a customer for no sum, whatever the name or the reference', async () => {
  const file = [
    'Date,Name,Mode,Reference,Amount',
    '2026-03-13,Total,CARD,1,5',
    '2026-03-13,Ann Lee,CARD,Final balance,5',
    'Total,,,,10',
  ];
  expect(await outcome(file)).toMatchObject({
    payments: { length: 2 },
    skipped: { 'The row is a sum or a balance': [4] },
  });
});

it('tells rows apart by a short id or by the time, and takes a repeated id for one payment', async () => {
  const rows = [
    '1,2026-03-13,09:00',
    '2,2026-03-13,09:00',
    '2.0,2026-03-13,09:00',
    ',2026-03-13,10:00',
    ',2026-03-13,11:00',
  ];
  const ids = async (list: string[]) =>
    (
      await read(['ID,Date,Time,Name,Mode,Amount', ...list.map((row) => `${row},Ann,CARD,5`)].join('\n'), {
        timezone: 'UTC',
      })
    ).ids;
  const alone = (await Promise.all(rows.map((row) => ids([row])))).flat();
  expect(await ids(rows)).toEqual([...new Set(alone)]);
  expect(new Set(alone).size).toBe(4);
});

it('reads an abbreviation with several meanings by the zone that it is given', async () => {
  const file = 'Date,Time,Time zone,Name,Mode,Amount\n2026-07-13,12:00,BST,Ann,CARD,5';
  expect((await read(file)).errors).toMatchObject([{ suggestions: ['Europe/London', 'Asia/Dhaka'] }]);
  expect((await read(file, { timezone: 'Europe/London' })).preview[0].payment_date).toMatch('T11:00');
});

it("refuses a currency that contradicts the header's, and reads a local sign", async () => {
  const { errors } = await read('Date,Name,Mode,Amount (£)\n2026-03-13,Ann,CARD,5', { currency: 'CHF' });
  expect(errors).toMatchObject([{ detail: `The header's "£" contradicts the currency CHF` }]);
  const { preview } = await read('Date;Name;Mode;Amount\n2026-03-13;Ann;CARD;7,25 TL', { currency: 'TRY' });
  expect(preview).toMatchObject([{ amount: '7.2500', currency: 'TRY' }]);
});

it('asks what an unknown status means, and then imports only what is paid', async () => {
  const file = [
    'Date,Name,Mode,Amount,Status',
    ...['Betalt', 'Avvist', 'Successful', 'Failed'].map((status) => `2026-03-13,${status},CARD,5,${status}`),
  ];
  expect((await read(file.join('\n'))).errors).toMatchObject(
    [2, 3].map((line) => ({ line, option: 'paid_status' })),
  );
  expect((await outcome(file, { paid_status: ['betalt'] })).skipped).toEqual({
    'The status is "Avvist"': [3],
    'The status is "Failed"': [5],
  });
});

it("carries the API's further fields over from Paybelt's own export, by the API's rules", async () => {
  const file = (order: string) =>
    'id,payment_date,payer_name,payment_mode,payment_ref_no,amount,provider,order_ref\n' +
    `pay_${'a'.repeat(40)},2026-03-13T09:00:00Z,Ann,CARD,-,5,stripe,${order}`;
  expect((await read(file('A-17'))).payments).toMatchObject([{ order_ref: 'A-17', provider: undefined }]);
  expect((await read(file('x'.repeat(256)))).errors).toMatchObject([
    { detail: expect.stringMatching(/order_ref.*255/) },
  ]);
});
