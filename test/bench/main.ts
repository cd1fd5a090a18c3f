import { readdirSync, writeFileSync } from 'node:fs';
import { availableParallelism, totalmem } from 'node:os';
import { Argument, Command } from 'commander';
import { table } from '../../apps/cli/src/terminal/table.js';
import { positiveInteger } from '../../apps/cli/src/terminal/arguments.js';
import { Bench, formatNumber, type Result } from './harness.js';

const SUFFIX = '.bench.js';
const known = readdirSync(new URL('.', import.meta.url))
  .filter((file) => file.endsWith(SUFFIX))
  .map((file) => file.slice(0, -SUFFIX.length));

const command = new Command('npm run bench --')
  .description('Runs benchmarks beside their peers, on private servers.')
  .addArgument(new Argument('[names...]', 'the benchmarks to run; by default all').choices(known))
  .option('--duration <seconds>', 'length of one round', positiveInteger, 10)
  .option('--rounds <count>', 'rounds of which the median is taken', positiveInteger, 3)
  .option('--no-sweep', "skip the search for the peers' best settings, for a quick look")
  .option('--json <file>', 'also write the results there')
  .parse();
const { duration, rounds, sweep, json } = command.opts();

const machine = `${availableParallelism()} ${process.arch} cores, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`;
const results: Result[] = [];
for (const name of command.args.length ? command.args : known) {
  console.log(`\n${name}`);
  const bench = new Bench(duration, rounds, sweep);
  const interrupt = () => void bench.close().finally(() => process.exit(130));
  process.on('SIGINT', interrupt).on('SIGTERM', interrupt);
  try {
    const { default: run } = await import(`./${name}${SUFFIX}`);
    await run(bench);
  } catch (error) {
    console.error(`${name} failed:`, error);
    process.exitCode = 1;
  }
  await bench.close();
  process.off('SIGINT', interrupt).off('SIGTERM', interrupt);
  results.push(...bench.results);
}

console.log(`\n${machine}; medians of ${rounds} × ${duration} s\n`);
console.log(table(['Measurement', 'Paybelt', 'Peer', 'Ratio', 'Target', ''], results.map(row)));
if (json) writeFileSync(json, JSON.stringify({ machine, duration, rounds, results }, null, 2));
// A benchmark that failed halfway may have left connections open.
process.exit();

function row({ name, unit, value, peer, target = '', met }: Result): string[] {
  return [
    name,
    `${formatNumber(value)} ${unit}`,
    peer ? `${formatNumber(peer.value)} (${peer.name})` : '',
    peer ? `${(value / peer.value).toFixed(2)}x` : '',
    target,
    met === undefined ? '' : met ? 'met' : 'MISSED',
  ];
}
