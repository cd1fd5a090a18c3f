import { table } from '../../apps/cli/src/terminal/table.js';
import { type Rule, RULES } from './checker/findings.js';
import type { Figure } from './faults/fault.js';
import { median } from './memory-watch.js';
import type { RunResult } from './run.js';

const TIMINGS: [Figure, string][] = [
  ['commitsBackMs', "From MySQL's failover to the end of healing"],
  ['consumptionBackMs', "From a server's return to new rows"],
  ['intakeAfterFailoverMs', 'From the end of a failover to a 202'],
  ['intakeWithoutReplicaMs', 'From the death of a replica or Sentinel to a 202'],
];

const whole = (value: number) => Math.round(value).toLocaleString('en-US');

/** Times and memory depend on the machine, so they are shown and never fail a run. */
export function report(result: RunResult): string {
  const {
    plan,
    seconds,
    drainSeconds,
    payments,
    webhooks,
    changes,
    erasures,
    operations,
    faults,
    memory,
    broken,
  } = result;
  const kinds = new Set(faults.map(({ name }) => name)).size;
  const outcomes = Object.entries({
    Payments: payments,
    Webhooks: webhooks,
    'Captures, cancels, refunds': changes,
  }).map(([name, counts]) => [name, ...Object.values(counts)]);
  const rules = Object.entries(RULES).flatMap(([rule, text]) => {
    const finding = broken[rule as Rule];
    if (!finding) return [`holds   ${text}`];
    return [
      `BROKEN  ${text}: ${whole(finding.count)} times`,
      ...finding.examples.map((example) => `          ${example}`),
    ];
  });
  return [
    `${plan.topology}, seed ${plan.seed}: ${faults.length} faults of ${kinds} kinds in ${whole(seconds)} s, ` +
      `${whole(erasures)} erasures, drained in ${drainSeconds.toFixed(1)} s`,
    table(['', 'Acknowledged', 'Unknown', 'Refused'], outcomes),
    table(
      ['Provider', 'Operation', 'Succeeded'],
      operations.map(({ provider, kind, count }) => [provider, kind, Number(count)]),
    ),
    table(
      ['After a fault that was injected alone', 'Cases', 'Median ms', 'Worst ms', 'Worst after'],
      timings(result),
    ),
    table(
      ['Resident MB', 'Second quarter', 'Last quarter', 'Peak'],
      memory.map(({ name, secondQuarter, lastQuarter, peak }) => [
        name,
        ...[secondQuarter, lastQuarter, peak].map(whole),
      ]),
    ),
    rules.join('\n'),
  ].join('\n\n');
}

function timings({ faults }: RunResult) {
  return TIMINGS.flatMap(([figure, text]) => {
    const cases = faults
      .flatMap(({ name, alone, figures }) =>
        alone && figures[figure] !== undefined ? [{ name, ms: figures[figure] }] : [],
      )
      .sort((a, b) => b.ms - a.ms);
    if (cases.length === 0) return [];
    return [
      [text, cases.length, whole(median(cases.map(({ ms }) => ms))), whole(cases[0].ms), cases[0].name],
    ];
  });
}
