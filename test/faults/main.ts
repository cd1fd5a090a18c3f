import { randomInt } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { Logger } from '@nestjs/common';
import { Argument, Command, Option } from 'commander';
import { positiveInteger } from '../../apps/cli/src/terminal/arguments.js';
import type { TopologyName } from '../support/redis-topologies.js';
import { BREAKS } from './deployment/deployment.js';
import { runMatrix } from './matrix.js';
import { report } from './report.js';
import { Run, type RunPlan, type RunResult } from './run.js';
import { FAULTS, faultsOn } from './schedule.js';

const TOPOLOGIES = ['single', 'sentinel', 'cluster'];

const command = new Command('npm run faults --')
  .description('Injects faults into real processes under load, then checks that nothing was lost or doubled.')
  .addArgument(
    new Argument('[mode]', "matrix: run the transport's suite on each topology instead").choices(['matrix']),
  )
  .addOption(new Option('--topology <names...>', 'one run on each').choices(TOPOLOGIES).default(TOPOLOGIES))
  .option('--seed <number>', 'repeats a schedule; random by default', positiveInteger)
  .option('--duration <seconds>', 'go on for at least this long', positiveInteger)
  .option(
    '--faults <count>',
    'go on for at least this many faults; without a duration, each kind twice',
    positiveInteger,
  )
  .option('--payments <count>', 'go on for at least this many acknowledged payments', positiveInteger)
  .option('--limit <seconds>', 'inject faults no longer than this, whatever is still wanted', positiveInteger)
  .option('--rate <count>', 'payments a second, or more if --payments needs it', positiveInteger, 1000)
  .option('--hold <ms>', 'the longest that a fault is held', positiveInteger, 3000)
  .option('--lag <ms>', "the most that MySQL's replica lags at a failover", positiveInteger, 3000)
  .option('--skew <seconds>', "the most that a MySQL server's clock is off; needs faketime", positiveInteger)
  .option('--drain <seconds>', 'the deadline for the queues to drain at the end', positiveInteger, 60)
  .option('--gateways <count>', 'how many gateways run', positiveInteger, 2)
  .option('--processors <count>', 'how many processors run', positiveInteger, 3)
  .addOption(new Option('--only <faults...>', 'inject only these').choices(FAULTS.map(({ name }) => name)))
  .addOption(new Option('--break <defect>', 'build in a defect that the checker must find').choices(BREAKS))
  .option('--json <file>', 'also write the results there')
  .parse();
const { topology: topologies, json, seed = randomInt(1, 1e6), ...options } = command.opts();

if (command.args[0] === 'matrix') {
  const failed = runMatrix(topologies);
  console.log(
    failed.length > 0 ? `\nFailed on ${failed.join(', ')}` : `\nPassed on ${topologies.join(', ')}`,
  );
  process.exit(failed.length > 0 ? 1 : 0);
}

// The subscribers' own transport would log every outage.
Logger.overrideLogger(false);
const plans = (topologies as TopologyName[]).flatMap((topology) => {
  const kinds = faultsOn(topology, options.only).length;
  const ends = { skew: 0, duration: 0, payments: 0, faults: options.duration ? 1 : 2 * kinds };
  return kinds > 0 ? [{ ...ends, ...options, topology, seed } as RunPlan] : [];
});
if (plans.length === 0) command.error(`error: none of these faults applies to ${topologies.join(' or ')}`);

const results: RunResult[] = [];
for (const plan of plans) {
  console.log(`\n${plan.topology}, seed ${seed}`);
  const run = new Run(plan);
  const interrupt = () => void run.close().finally(() => process.exit(130));
  process.on('SIGINT', interrupt).on('SIGTERM', interrupt);
  try {
    results.push(await run.execute());
  } finally {
    await run.close();
    process.off('SIGINT', interrupt).off('SIGTERM', interrupt);
  }
  console.log(`\n${report(results.at(-1)!)}`);
}
if (json) writeFileSync(json, JSON.stringify(results, null, 2));
process.exit(results.some(({ broken }) => Object.keys(broken).length > 0) ? 1 : 0);
