// A process's first 50,000 enqueues and first 2,000 delays, beside a later run of the same in that process.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import type { Bench } from './harness.js';
import { benchRedis, reportAtLeast } from './queue/race.js';

const STATES = { first: 'a new process', last: 'a warm process' };

export default async function (bench: Bench) {
  const redis = await benchRedis(bench);
  const inNewProcess = async (work: string, contender: string, runs: number) => {
    await redis.command('FLUSHALL', 'SYNC');
    const args = ['dist/test/bench/queue/new-process.js', work, contender, redis.url, String(runs)];
    const figures: number[] = JSON.parse((await promisify(execFile)(process.execPath, args)).stdout);
    return { first: figures[0], last: figures[runs - 1] };
  };
  const rates = await bench.compare({
    paybelt: () => inNewProcess('enqueue', 'paybelt', 4),
    bee: () => inNewProcess('enqueue', 'bee', 4),
  });
  const { late } = await bench.compare({ late: () => inNewProcess('lateness', 'paybelt', 3) });
  for (const run of ['first', 'last'] as const) {
    reportAtLeast(bench, 2, `Enqueue in ${STATES[run]}`, rates.paybelt[run], 'bee-queue', rates.bee[run]);
    const name = `Lateness, p99, in ${STATES[run]}`;
    bench.report({ name, unit: 'ms', value: late[run], target: '≤ 4 ms', met: late[run] <= 4 });
  }
}
