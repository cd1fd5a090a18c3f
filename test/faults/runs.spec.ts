import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { spawnNode } from '../support/paybelt-process.js';
import { makeTempFolder, removeFolder } from '../support/temp-folder.js';
import type { RunResult } from './run.js';
import { faultsOn } from './schedule.js';

jest.setTimeout(600_000);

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
    expect(run.payments.acknowledged).toBeGreaterThan(0);
    expect(run.payments.unknown).toBeGreaterThan(0);
    expect(run.webhooks.acknowledged).toBeGreaterThan(0);
    expect(run.operations.map(({ provider, kind }) => `${provider} ${kind}`).sort()).toEqual([
      ...['cancel', 'capture', 'charge', 'complete', 'refund'].map((kind) => `paypal ${kind}`),
      ...['cancel', 'capture', 'charge', 'refund'].map((kind) => `stripe ${kind}`),
    ]);
    expect(run.code).toBe(0);
  });

  it('fails a processor that pops before it stores', async () => {
    const run = await runFaults(
      '--topology single --processors 1 --faults 1 --only processor-kill-before-commit --break pop-first --drain 1',
    );
    expect(run.broken).toHaveProperty('lost');
    expect(run.broken).not.toHaveProperty('fired');
    expect(run.output).toMatch(/^BROKEN +Each acknowledged request has a row/m);
    expect(run.code).toBe(1);
  });

  it('fails a failover of MySQL without the copies of its commits', async () => {
    const run = await runFaults(
      '--topology single --processors 1 --faults 1 --only mysql-failover --break no-copies --drain 1',
    );
    expect(Object.keys(run.broken)).toEqual(expect.arrayContaining(['lost', 'cursor', 'suspect']));
    expect(run.broken).not.toHaveProperty('fired');
  });

  it('passes a failover and a partition with the wait for replicas, and fails the partition without it', async () => {
    const sentinel = '--topology sentinel --processors 1';
    const [careful, hasty] = await Promise.all([
      runFaults(`${sentinel} --faults 2 --only failover-replicas-behind partition-two-steps`),
      runFaults(`${sentinel} --faults 1 --only partition-two-steps --break no-wait --drain 1`),
    ]);
    expect(careful.broken).toEqual({});
    expect(hasty.broken).toHaveProperty('lost');
    expect(hasty.broken).not.toHaveProperty('fired');
  });
});
