import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ImportWriter } from '#payments';
import { useApps } from '../../support/apps.js';
import { ADMIN_KEY, NAMED_CLIENTS, OWNER_KEY, SHOP_KEY, SUPPORT_KEY } from '../../support/keys.js';
import { runPaybelt } from '../../support/paybelt-process.js';
import { JOHN, postPayment, untilStatus, WRONG_TOTALS } from '../../support/payments.js';
import { makeTempFolder, removeFolder } from '../../support/temp-folder.js';
import { useServers } from '../../support/use-servers.js';

const HEADER = 'payment_date,first_name,last_name,payment_mode,payment_ref_no,amount';

const servers = useServers();
const apps = useApps(servers, { env: NAMED_CLIENTS });
const folder = makeTempFolder('import');
afterAll(() => removeFolder(folder));
afterEach(async () => expect(await servers.database.query(WRONG_TOTALS)).toEqual([]));

function upload(lines: string[] | string, query = '', key = ADMIN_KEY) {
  const body = typeof lines === 'string' ? lines : lines.join('\n');
  const headers = { 'content-type': 'text/csv' };
  return apps.gateway.request('POST', `/admin/payments/import?${query}`, { body, headers, key });
}

async function command(content: string | Buffer, flags: string) {
  const file = join(folder, 'sheet.csv');
  writeFileSync(file, content);
  const args = ['import', file, '--url', apps.gateway.url, ...flags.split(' ')];
  return runPaybelt(args, { ADMIN_KEYS: ADMIN_KEY }, { cwd: folder });
}

const listed = async (query: string) => (await apps.gateway.request('GET', `/payments?${query}`)).body.data;
const countOf = (mode: string) => servers.database.count('payments', `payment_mode = '${mode}'`);

describe('paybelt import', () => {
  const frenchSheet = Buffer.from(
    [
      'Caisse de mai;;;;;',
      'Jour;Prénom;Nom;Moyen;Pièce;Montant',
      '21/05/2026 23:45;Hélène;Bélanger;ESPECES;007;2 345,60',
      '22/05/2026 08:00;Noël;Roy;ESPECES;008;12,00 \x80',
      '22/05/2026 08:00;Noël;Roy;ESPECES;008;12,00 \x80',
      ';;;;;',
    ].join('\r\n'),
    'latin1',
  );
  const fields =
    'Jour=payment_date prenom=first_name Nom=last_name Moyen=payment_mode Pièce=payment_ref_no Montant=amount';
  const flags = `--map ${fields.replaceAll(' ', ' --map ')} --timezone Europe/Paris --currency eur`;

  it('reads a sheet as Excel saves it, once it is told the encoding, and adds it only once', async () => {
    expect(await command(frenchSheet, flags)).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/^Line 2: .*--encoding.*\nNothing was imported/),
    });
    const run = async () =>
      JSON.parse((await command(frenchSheet, `${flags} --encoding windows-1252 --json`)).stdout);
    expect(await run()).toEqual({ imported: 3, already_there: 0, errors: [] });
    expect(await run()).toEqual({ imported: 0, already_there: 3, errors: [] });
    expect(await listed('payment_mode=especes')).toMatchObject([
      { first_name: 'Noël', amount: '12.0000', currency: 'EUR', status: 'recorded' },
      { first_name: 'Noël', payment_date: '2026-05-22T06:00:00.000Z' },
      {
        payment_date: '2026-05-21T21:45:00.000Z',
        payment_ref_no: '007',
        amount: '2345.6000',
        currency: 'EUR',
      },
    ]);
  });

  it('shows in a dry run what its flags make of an ambiguous file', async () => {
    const file = `${HEADER}\n04/05/2026,Ann,Lee,DRY,1,"2,500"`;
    expect(await command(file, '--dry-run --date-order mdy --decimal ,')).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/2026-04-05T00:00.* 2\.5000.*Would import 1;/s),
    });
    expect(await countOf('DRY')).toBe(0);
  });
});

it('imports nothing from a file whose last row is wrong', async () => {
  const rows = Array.from({ length: 3000 }, (_, index) => `2026-01-01,Ann,Lee,LATE,${index},1`);
  expect((await upload([HEADER, ...rows, '2026-01-01,Ann,Lee,LATE,-,-1'])).body).toMatchObject({
    imported: 0,
    errors: [{ line: 3002 }],
  });
  expect(await countOf('LATE')).toBe(0);
});

it('adds only the rest after an interruption, with rows added and reordered, whoever imports it', async () => {
  const rows = Array.from({ length: 8000 }, (_, index) => `2026-02-01,Ann,Lee,RESUMED,${index % 3000},1`);
  const writer = apps.processor.get(ImportWriter);
  const write = writer.write.bind(writer);
  const failing = jest
    .spyOn(writer, 'write')
    .mockImplementationOnce(write)
    .mockRejectedValue(new Error('Gone'));
  expect(await upload([HEADER, ...rows])).toMatchObject({
    status: 503,
    text: expect.stringContaining('again'),
  });
  failing.mockRestore();
  expect(await countOf('RESUMED')).toBeGreaterThan(0);

  const { body } = await upload([HEADER, rows[0], ...rows.reverse()], '', OWNER_KEY);
  expect(body.already_there).toBeGreaterThan(0);
  expect([body.imported + body.already_there, await countOf('RESUMED')]).toEqual([8001, 8001]);
});

describe('a sheet that is imported again', () => {
  it('adds nothing from another time zone', async () => {
    const sheet = [HEADER, '2026-03-05,Ann,Lee,ZONED,-,5', '2026-03-05 12:00,Ann,Lee,ZONED,-,5'];
    await upload(sheet, 'timezone=Europe/Berlin');
    expect((await upload(sheet, 'timezone=America/Lima')).body).toMatchObject({
      imported: 0,
      already_there: 2,
      notes: [expect.stringContaining('time of another zone')],
    });
  });

  // Version 0.2 took a row's id from its moment, as rows that name their own zone still do.
  it('finds what version 0.2 stored under the same zone, and mistakes no neighbour for it', async () => {
    const at = (time: string) => `2026-03-05 ${time},Ann,Lee,FORMER,-,5`;
    await upload([HEADER, at('12:00 +01:00')]);
    const again = async (time: string) => (await upload([HEADER, at(time)], 'timezone=Europe/Berlin')).body;
    expect(await again('12:00')).toMatchObject({ imported: 0, already_there: 1 });
    expect(await again('15:00')).toMatchObject({ imported: 1 });
    expect(await again('16:00')).toMatchObject({ imported: 1 });
  });

  it('skips and names a row that matches only without its id and time, until a flag imports it', async () => {
    const header = 'ID,Date,Time,First name,Last name,Mode,Amount';
    const sale = (id: number) => `${header}\n${id},2026-03-06,1${id}:00,Ann,Lee,ALIKE,5`;
    await upload(sale(1), 'map=ID=ignore&map=Time=ignore&timezone=UTC');
    expect(await command(sale(2), '--timezone UTC')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('1 skipped'),
      stderr: expect.stringMatching(/Skipped line 2: .*--import-lookalikes/),
    });
    await command(sale(2), '--timezone UTC --import-lookalikes');
    expect((await upload(sale(2), 'timezone=UTC')).body).toMatchObject({ already_there: 1, skipped: 0 });
    expect(await countOf('ALIKE')).toBe(2);
  });
});

it('stores a whole name, and takes the mode and the word for paid from flags', async () => {
  const sheet =
    'Date,Name,Amount,Status\n2026-03-07,Ann Lee,5,Réglé\n2026-03-07,Bo Ek,6,Rejeté\n2026-03-07,Bank,-1,Réglé';
  const { stdout } = await command(sheet, '--mode WHOLE --paid-status réglé --skip-outgoing --json');
  expect(JSON.parse(stdout)).toEqual({ imported: 1, already_there: 0, skipped: 2, errors: [] });
  expect(await listed('payment_mode=WHOLE')).toMatchObject([{ payer_name: 'Ann Lee', first_name: null }]);
  expect(
    (await upload((await apps.gateway.request('GET', '/admin/payments/export?payment_mode=WHOLE')).text))
      .body,
  ).toMatchObject({ already_there: 1, errors: [] });
});

it("never merges equal rows of two days' sheets", async () => {
  const sheet = ['First name,Last name,Mode,Amount', 'Ann,Lee,DAILY,5'];
  expect((await upload(sheet)).body.errors).toMatchObject([{ line: 1, option: 'date' }]);
  for (const date of ['2026-03-01', '2026-03-02', '2026-03-02']) await upload(sheet, `date=${date}`);
  expect(await countOf('DAILY')).toBe(2);
});

it("shares the API's idempotency keys, and refuses one that names another payment", async () => {
  const { id } = (await postPayment(apps.gateway, { ...JOHN, payment_mode: 'KEYED' }, 'k-1')).body;
  await untilStatus(apps.gateway, id, 'recorded');
  const header = 'idempotency_key,first_name,last_name,payment_mode,amount';
  const row = (key: string, amount = 5000.25) => `${key},JOHN,DOE,KEYED,${amount}`;
  expect((await upload([header, row('k-1', 1), row('k-2'), row('k-2', 2)])).body.errors).toMatchObject([
    { line: 2, detail: expect.stringContaining('another payment') },
    { line: 4, detail: expect.stringContaining('another payment') },
  ]);
  expect((await upload([header, row('k-1'), row('k-2'), row('k-2')])).body).toMatchObject({
    imported: 1,
    already_there: 2,
  });
});

it('takes its own export back: as already there, or as recorded payments where money has moved', async () => {
  const header = `${HEADER},metadata.note`;
  await upload([
    header,
    ...['=1+1', 'Charged', 'Failed'].map((name) => `2026-04-01,${name},Lee,OWN,-,9,"a,""b"`),
  ]);
  const exported = async () =>
    (await apps.gateway.request('GET', '/admin/payments/export?payment_mode=OWN')).text;
  const file = await exported();
  const before = await listed('payment_mode=OWN');
  expect((await upload(file)).body).toMatchObject({ imported: 0, already_there: 3, errors: [] });

  await servers.database.query(`DELETE FROM payments WHERE payment_mode = 'OWN'`);
  await servers.database.query(`DELETE FROM payment_totals_by_period WHERE payment_mode = 'OWN'`);
  const edited = file
    .replace(/(Charged.*)recorded,,,,(.*)9\.0000/, '$1succeeded,,stripe,pm_card_visa,$24.0000')
    .replace(/(Failed.*)recorded/, '$1failed');
  expect((await upload(edited)).body).toMatchObject({ imported: 2, skipped: 1, errors: [] });
  expect(await listed('payment_mode=OWN')).toMatchObject([
    { id: before[2].id, first_name: '=1+1', payment_ref_no: '-', metadata: { note: 'a,"b' } },
    { id: before[1].id, status: 'recorded', provider: null, amount: '4.0000' },
  ]);
});

it('is for admins only, and names a wrong option', async () => {
  for (const key of [SHOP_KEY, SUPPORT_KEY]) expect((await upload([HEADER], '', key)).status).toBe(403);
  for (const query of [
    'map=a=b',
    'timezone=Mars',
    'timezone=BST',
    'encoding=klingon',
    'decimal=;',
    'date=1/2/2026',
    'dry_run=1x',
  ]) {
    expect(await upload([HEADER], query)).toMatchObject({
      status: 400,
      text: expect.stringContaining(query.split('=')[0]),
    });
  }
});
