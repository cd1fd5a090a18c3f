// `paybelt import` of a year's history, while live payments arrive. IMPORT_ROWS sets the size of the file.
import { createWriteStream } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { ADMIN_KEY, API_KEY } from '../support/keys.js';
import { runPaybelt } from '../support/paybelt-process.js';
import { JOHN } from '../support/payments.js';
import { peakMemoryMb } from '../support/processes.js';
import { makeTempFolder, removeFolder } from '../support/temp-folder.js';
import { watchCpu } from './cpu-watch.js';
import { type Bench, formatNumber } from './harness.js';
import { type Stack, startPaybeltStack } from './payment-stacks.js';

const ROWS = Number(process.env.IMPORT_ROWS ?? 1_000_000);
const FIRST_NAMES = ['Jörg', 'Ann', 'Oluwaseun', 'Mei', 'Zoë', 'Priya', 'Tom'];
const MODES = ['CASH', 'CARD', 'CHEQUE'];

export default async function (bench: Bench) {
  const folder = makeTempFolder('import');
  bench.defer(() => removeFolder(folder));
  const file = join(folder, 'history.csv');
  await pipeline(sheet, createWriteStream(file));
  const stack = await startPaybeltStack(bench, { redis: await bench.redis(), mysql: await bench.mysql() });
  const { gateway, processor, redis, mysql } = stack;
  const name = `Import of ${formatNumber(ROWS)} rows`;

  const cpu = watchCpu({ gateway, processor, redis, mysql });
  const stopLive = startLivePayments(stack);
  const rate = await timeImport(stack, file, { imported: ROWS, already_there: 0 });
  const slowest = await stopLive();
  console.log('  CPU time for a row:', cpu(ROWS));
  bench.report({ name, unit: 'rows/s', value: rate, target: '25,000 or more', met: rate >= 25_000 });
  bench.report({
    name: `${name}: slowest live payment`,
    unit: 'ms',
    value: slowest,
    target: 'under 1,000',
    met: slowest < 1000,
  });
  for (const [app, { pid }] of Object.entries({ gateway, processor })) {
    const value = peakMemoryMb(pid);
    bench.report({
      name: `${name}: peak memory of the ${app}`,
      unit: 'MB',
      value,
      target: 'under 200',
      met: value < 200,
    });
  }
  bench.report({
    name: `${name}, again`,
    unit: 'rows/s',
    value: await timeImport(stack, file, { imported: 0, already_there: ROWS }),
  });
}

/** As Excel saves it in Germany. */
function* sheet() {
  yield 'Zahlungen 2025;;;;;\r\nDate;First name;Last name;Mode;Reference;Amount\r\n';
  for (let start = 0; start < ROWS; start += 1000) {
    const lines = Array.from({ length: Math.min(1000, ROWS - start) }, (_, index) => {
      const row = start + index;
      const time = new Date(Date.UTC(2025, 0, 1) + (row / ROWS) * 365 * 86_400_000).toISOString();
      const date = time.replace(/(\d+)-(\d+)-(\d+)T(.{8}).*/, '$3.$2.$1 $4');
      const lastName = `Sch${((row * 7919) % 20_011).toString(36)}mann`;
      const amount = `${1 + (row % 997)},${10 + (row % 89)} €`;
      return `${date};${FIRST_NAMES[row % 7]};${lastName};${MODES[row % 3]};RE-${row};${amount}\r\n`;
    });
    yield lines.join('');
  }
}

/** From the start of the command until it has ended, which it does once the last row is stored. */
async function timeImport({ url }: Stack, file: string, expected: object) {
  const startedAt = performance.now();
  const args = ['import', file, '--url', url, '--timezone', 'Europe/Berlin', '--json'];
  const { stdout, stderr } = await runPaybelt(args, { ADMIN_KEYS: ADMIN_KEY });
  const seconds = (performance.now() - startedAt) / 1000;
  console.log(stderr.replace(/^(?=.)/gm, '  '));
  if (JSON.stringify(JSON.parse(stdout)) !== JSON.stringify({ ...expected, errors: [] }))
    throw new Error(stdout);
  return ROWS / seconds;
}

/** Sends five payments a second. The function that it returns stops it, and gives the longest way to a row. */
function startLivePayments({ url }: Stack) {
  const headers = { authorization: `Bearer ${API_KEY}`, 'content-type': 'application/json' };
  let isStopped = false;
  let slowest = 0;
  const sending = (async () => {
    while (!isStopped) {
      const startedAt = performance.now();
      const accepted = await fetch(`${url}/payments`, {
        method: 'POST',
        headers,
        body: JSON.stringify(JOHN),
      });
      const { id } = (await accepted.json()) as { id: string };
      while (!(await (await fetch(`${url}/payments/${id}`, { headers })).text()).includes('"recorded"'))
        await sleep(20);
      slowest = Math.max(slowest, performance.now() - startedAt);
      await sleep(200);
    }
  })();
  return async () => {
    isStopped = true;
    await sending;
    return slowest;
  };
}
