import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DESKTOP, MARKUP, useConsole } from '../../support/console.js';
import { ADMIN_KEY } from '../../support/keys.js';
import { makeTempFolder, removeFolder } from '../../support/temp-folder.js';
import { useServers } from '../../support/use-servers.js';

const servers = useServers();
const day = useConsole(servers);
const folder = makeTempFolder('import-page');
const file = join(folder, 'counter.csv');
afterAll(() => removeFolder(folder));

beforeEach(async () => {
  await day.signIn(ADMIN_KEY);
  await day.open('Payments');
  await day.press('Import CSV');
});

async function choose(...lines: string[]) {
  writeFileSync(file, lines.join('\n'));
  await day.page.getByLabel('CSV file').setInputFiles(file);
}

const select = (name: string, value: string) => day.page.getByRole('combobox', { name }).selectOption(value);

it('points to the field that settles a doubt, shows what is skipped, and imports the rest', async () => {
  await choose(
    'Date;Name;Reference;Amount;Status',
    `03/04/2020;${MARKUP};S-1;12,50;Paid`,
    '03/04/2020;Bo;S-2;7,00;Failed',
    '03/04/2020;Bank;S-3;-1,00;Paid',
  );
  await day.see('Default mode', day.page.locator('tbody'));
  await day.page.getByLabel('Default mode').fill('SHEET');
  await day.page.keyboard.press('Tab');
  await day.see('Date order', day.page.locator('tbody'));
  expect(await day.page.locator('tbody').innerText()).not.toContain('--');
  await select('Date order', 'dmy');
  await select('Outgoing rows', 'true');
  await day.see('1 payment would be added, 0 already there, 2 skipped');
  await day.see('2020-04-03 00:00:00', day.row('12.50'));
  await day.see('Skipped', day.row('S-2'));
  await day.see('The status is "Failed"', day.region('Skipped rows'));
  await day.expectSound();
  await day.page.setViewportSize({ width: 360, height: 800 });
  await day.page.locator('table.stacked').first().waitFor();
  await day.expectSound({ axe: false });
  await day.page.setViewportSize(DESKTOP);
  expect(await servers.database.count('payments', "payment_mode = 'SHEET'")).toBe(0);
  await day.confirm('Import');
  await day.see('Imported 1 payment, and skipped 2 rows');
  expect(await servers.database.count('payments', "payment_date = '2020-04-02 18:30:00'")).toBe(1);
});

it('reads a mended file that is chosen again under its name, and notices one that was not', async () => {
  await choose('Date,Name,Mode,Amount', '2020-05-13,Ann,MENDED,five');
  await day.see('Nothing can be imported');
  await choose('Date,Name,Mode,Amount', '2020-05-13,Ann,MENDED,5');
  await day.see('1 payment would be added');
  writeFileSync(file, 'Date,Name,Mode,Amount\n2020-05-13,Ann,MENDED,50');
  await day.confirm('Import');
  await day.see('counter.csv has changed since it was chosen');
  expect(await servers.database.count('payments', "payment_mode = 'MENDED'")).toBe(0);
});
