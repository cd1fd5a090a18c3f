import { once } from 'node:events';
import { open } from 'node:fs/promises';
import http from 'node:http';
import https from 'node:https';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { text as readText } from 'node:stream/consumers';
import type { ImportProgress, ImportReport } from '#payments';
import { CommandError, EXIT, print } from '../terminal/output.js';
import { withProgress } from '../terminal/progress.js';
import { printable, table } from '../terminal/table.js';
import { GatewayClient, type GatewayOptions, problemDetail } from './gateway-client.js';

const PATH = '/admin/payments/import';
/** The gateway reports its progress twice a second. */
const SILENCE_MS = 60_000;
const PARAMETERS = {
  dryRun: 'dry_run',
  map: 'map',
  timezone: 'timezone',
  dateOrder: 'date_order',
  decimal: 'decimal',
  encoding: 'encoding',
  currency: 'currency',
  date: 'date',
  mode: 'mode',
  paidStatus: 'paid_status',
  skipOutgoing: 'skip_outgoing',
  importLookalikes: 'import_lookalikes',
};

type ImportFlags = GatewayOptions & Partial<Record<keyof typeof PARAMETERS, string | string[] | boolean>>;
type Line = { progress?: ImportProgress; result?: ImportReport; error?: string };

export async function importFile(file: string, flags: ImportFlags): Promise<void> {
  const body = await openFile(file);
  let progress: ImportProgress | undefined;
  const report = await withProgress(
    () => describe(progress),
    async () => {
      const response = await upload(body, flags);
      try {
        for await (const text of createInterface(response)) {
          const line = JSON.parse(text) as Line;
          if (line.error) throw new CommandError(printable(line.error), EXIT.problem);
          if (line.result) return line.result;
          progress = line.progress;
        }
      } catch (error) {
        if (error instanceof CommandError) throw error;
      }
      const cure = 'Import the file again to add whatever is missing.';
      throw new CommandError(
        `The gateway stopped answering before the import was done. ${cure}`,
        EXIT.unreachable,
      );
    },
  ).finally(() => body.destroy());

  const { imported, already_there, skipped, skipped_rows, errors, notes } = report;
  const result = {
    imported,
    already_there,
    skipped: skipped || undefined,
    errors: errors.map((error) => ({ line: error.line, detail: withFlag(error.detail, error) })),
  };
  const skips = errors.length > 0 ? [] : skipped_rows.map(describeSkipped);
  for (const note of [...notes, ...skips]) console.error(printable(note));
  print(flags, result, () => (errors.length > 0 ? refusal(report) : summary(report)));
  if (errors.length > 0) process.exitCode = EXIT.problem;
}

async function openFile(file: string): Promise<Readable> {
  if (file === '-') return process.stdin;
  const handle = await open(file).catch(({ code }: NodeJS.ErrnoException) => {
    throw new CommandError(`Cannot read ${file} (${code}).`, EXIT.usage);
  });
  if ((await handle.stat()).isDirectory()) throw new CommandError(`${file} is a folder.`, EXIT.usage);
  return handle.createReadStream();
}

async function upload(body: Readable, flags: ImportFlags): Promise<http.IncomingMessage> {
  const gateway = new GatewayClient(flags);
  const query = new URLSearchParams();
  for (const [flag, parameter] of Object.entries(PARAMETERS)) {
    for (const value of [flags[flag as keyof typeof PARAMETERS] ?? []].flat())
      query.append(parameter, String(value));
  }
  const key = gateway.keyFor(PATH);
  const headers = {
    'content-type': 'text/csv',
    accept: 'application/x-ndjson',
    ...(key && { authorization: `Bearer ${key}` }),
  };
  const { request } = gateway.url.startsWith('https:') ? https : http;
  const sent = request(`${gateway.url}${PATH}?${query}`, { method: 'POST', headers, timeout: SILENCE_MS });
  // An error after the answer has begun shows in the answer's stream.
  sent.on('timeout', () => sent.destroy(new Error('it fell silent'))).on('error', () => undefined);
  body.on('error', (error) => sent.destroy(error)).pipe(sent);
  const [response] = (await once(sent, 'response').catch(({ code, message }: NodeJS.ErrnoException) => {
    const detail = `No answer from a gateway at ${gateway.url} (${code ?? message}). Start one, or name it with --url.`;
    throw new CommandError(detail, EXIT.unreachable);
  })) as [http.IncomingMessage];
  if (response.statusCode === 200) return response;

  const detail = `The gateway answered ${response.statusCode}: ${problemDetail(await readText(response))}`;
  sent.destroy();
  throw new CommandError(detail, response.statusCode === 400 ? EXIT.usage : EXIT.problem);
}

function describe(progress: ImportProgress | undefined): string {
  if (!progress) return 'Sending the file';
  const { phase, done, total } = progress;
  return phase === 'checking'
    ? `Checked ${count(done)} rows`
    : `Imported ${count(done)} of ${count(total!)} payments`;
}

/** Adds the flag that settles a problem, with each value that may fit. */
function withFlag(
  text: string,
  { option, suggestions }: { option?: string; suggestions?: string[] },
): string {
  if (!option) return text;
  const flag = `--${option.replace('_', '-')}`;
  const uses = suggestions?.map(
    (value) => `${flag} ${/^[\w.,=/]+$/.test(value) ? value : JSON.stringify(value)}`,
  );
  return `${text} (${uses ? `for example, ${uses.join(' or ')}` : `see ${flag}`})`;
}

function describeSkipped(rows: ImportReport['skipped_rows'][number]): string {
  const more = rows.count > rows.lines.length ? ` and ${count(rows.count - rows.lines.length)} more` : '';
  return withFlag(
    `Skipped ${rows.count > 1 ? 'lines' : 'line'} ${rows.lines.join(', ')}${more}: ${rows.reason}`,
    rows,
  );
}

function refusal({ errors, error_count }: ImportReport): string[] {
  return [
    ...errors.map((error) => `Line ${error.line}: ${printable(withFlag(error.detail, error))}`),
    ...(error_count > errors.length ? [`… and ${count(error_count - errors.length)} more.`] : []),
    'Nothing was imported.',
  ];
}

function summary({ dry_run, preview, imported, already_there, skipped }: ImportReport): string[] {
  const counts = [
    `${dry_run ? 'Would import' : 'Imported'} ${count(imported)}`,
    `${count(already_there)} already there`,
    ...(skipped > 0 ? [`${count(skipped)} skipped`] : []),
  ];
  const rows = preview.map((row) => [
    String(row.line),
    row.payment_date,
    row.payer_name ?? [row.first_name, row.last_name].join(' '),
    row.payment_mode,
    row.payment_ref_no,
    row.amount,
    row.currency,
    row.outcome === 'imported' ? 'new' : row.outcome.replace('_', ' '),
  ]);
  const header = ['LINE', 'DATE', 'PAYER', 'MODE', 'REFERENCE', 'AMOUNT', 'CURRENCY', 'OUTCOME'];
  return [...(dry_run && rows.length > 0 ? [table(header, rows), ''] : []), `${counts.join('; ')}.`];
}

function count(value: number): string {
  return value.toLocaleString('en-US');
}
