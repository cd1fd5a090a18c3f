import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { spawnNode } from '../support/paybelt-process.js';
import { makeTempFolder, removeFolder } from '../support/temp-folder.js';
import type { RunResult } from './run.js';
import { faultsOn } from './schedule.js';

jest.setTimeout(300_000);

async function runFaults(args: string) {
  const folder = makeTempFolder('faults');
  const file = join(folder, 'results.json');
  const brief = [
    '--seed',
    '1',
    '--rate',
    '300',
    '--hold',
    '200',
    '--lag',
    '1000',
    '--gateways',
    '1',
    '--json',
    file,
  ];
  const run = spawnNode(
    'dist/test/faults/main.js',
    [...brief, ...args.split(' ')],
    {},
    { cwd: process.cwd() },
  );
  try {
    const { code } = await run.exited;
    const [result]: RunResult[] = JSON.parse(readFileSync(file, 'utf8'));
    return { ...result, code, output: run.output };
  } catch (cause) {
    throw new Error(`The run gave no result:\n${run.output}`, { cause });
  } finally {
    removeFolder(folder);
  }
}

describe('npm run faults', () => {
  it('finds nothing lost or doubled after each fault of a single Redis', async () => {
    const names = faultsOn('single').map(({ name }) => name);
    const run = await runFaults(`--topology single --processors 2 --faults ${names.length}`);
    expect(run.broken).toEqual({});
    expect(run.faults.map(({ name }) => name).sort()).toEqual(names.sort());
    for (const count of [
      run.payments.acknowledged,
      run.payments.unknown,
      run.webhooks.acknowledged,
      run.changes.acknowledged,
      run.charged,
    ])
      expect(count).toBeGreaterThan(0);
    expect(run.code).toBe(0);
  });

  it('fails a processor that pops before it stores', async () => {
    const run = await runFaults(
      '--topology single --processors 1 --faults 1 --only processor-kill-before-commit --break pop-first --drain 5',
    );
    expect(run.broken).toHaveProperty('lost');
    expect(run.broken).not.toHaveProperty('fired');
    expect(run.output).toMatch(/^BROKEN +Each acknowledged request has a row/m);
    expect(run.code).toBe(1);
  });

  it('fails a failover of MySQL without the copies of its commits', async () => {
    const run = await runFaults(
      '--topology single --processors 1 --faults 1 --only mysql-failover --break no-copies --drain 2',
    );
    expect(Object.keys(run.broken)).toEqual(expect.arrayContaining(['lost', 'cursor', 'suspect']));
    expect(run.broken).not.toHaveProperty('fired');
  });

  it('fails a failover and a partition without the wait for replicas, and passes them with the wait', async () => {
    const failover =
      '--topology sentinel --processors 1 --faults 2 --only failover-replicas-behind partition-two-steps';
    const [careful, hasty] = await Promise.all([
      runFaults(failover),
      runFaults(`${failover} --break no-wait --drain 5`),
    ]);
    expect(careful.broken).toEqual({});
    expect(hasty.broken).toHaveProperty('lost');
    expect(hasty.broken).not.toHaveProperty('fired');
  });
});
