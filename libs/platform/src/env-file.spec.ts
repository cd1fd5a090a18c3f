import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { readEnvFile } from './env-file.js';
import { loadSettings } from './settings.js';

const folder = mkdtempSync(join(tmpdir(), 'paybelt-env-'));
afterAll(() => rmSync(folder, { recursive: true }));

function saved(content: string | Buffer) {
  writeFileSync(join(folder, '.env'), content);
  return join(folder, '.env');
}

const LINES = [
  'port=81',
  "# It's a comment",
  '',
  'export A = "b#c"# too',
  'B=c # d#e',
  "PEM='one",
  "two'",
  'C=',
];

it.each([
  ['Unix', LINES.join('\n')],
  ['Windows', `\uFEFF${LINES.join('\r\n')}\r\n`],
])('reads a file as %s saves it', (_, content) => {
  expect(readEnvFile(saved(content))).toEqual({ PORT: '81', A: 'b#c', B: 'c', PEM: 'one\ntwo', C: '' });
});

it.each([
  [`${LINES.join('\n')}\nAPI_KEYS hunter2`, /line 9: write NAME=value/],
  [Buffer.from('\uFEFFAPI_KEYS=hunter2', 'utf16le'), /line 1: .*UTF-8/],
  ['API_KEYS=hunter2#2', /line 1: API_KEYS has a "#"/],
  ['WEBHOOK_SECRET_SHOP=hunter2 #2', /line 1: WEBHOOK_SECRET_SHOP has a "#"/],
  ['API_KEYS=#hunter2', /line 1: API_KEYS has a "#"/],
])('refuses what would lose a value, without quoting it: case %#', (content, message) => {
  expect(() => readEnvFile(saved(content))).toThrow(message);
  expect(() => readEnvFile(saved(content))).not.toThrow(/hunter2/);
});

it('takes a missing file, or a folder, as empty', () => {
  expect([readEnvFile(join(folder, 'none')), readEnvFile(folder)]).toEqual([{}, {}]);
});

it('gives way to the environment', () => {
  const settings = loadSettings(saved('PATH=overridden\nPAYBELT_TEST=kept'));
  expect([settings.text('PATH'), settings.text('PAYBELT_TEST')]).toEqual([process.env.PATH, 'kept']);
});
