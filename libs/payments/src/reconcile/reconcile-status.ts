import { Injectable } from '@nestjs/common';
import { IsNull, MoreThan, Not } from 'typeorm';
import { Database, StatusChecks, type SystemProblem } from '#platform';
import { Providers } from '../providers/providers.js';
import { toSuspectPeriodView } from '../recovery/suspect-period-view.js';
import { SuspectPeriods } from '../recovery/suspect-periods.js';
import { DailyRun } from './daily-run.entity.js';

const SUMMARIES = {
  mysql_went_back: 'MySQL went back in time, or Redis cannot show that it did not.',
  redis_lost_data: 'Redis has lost its data.',
  webhooks_lost: 'MySQL has lost received webhooks.',
};

/** Shows open suspect periods, and days that differ from a provider's list, in the gateway's status. */
@Injectable()
export class ReconcileStatus {
  constructor(database: Database, periods: SuspectPeriods, providers: Providers, checks: StatusChecks) {
    checks.add(async () =>
      (await periods.open()).map((period) => ({
        kind:
          period.provider === null && period.cause === 'mysql_went_back' ? period.cause : 'suspect_period',
        severity: period.provider && providers.named(period.provider)?.list ? 'warning' : 'critical',
        summary: SUMMARIES[period.cause],
        detail: toSuspectPeriodView(period, providers).to_do!,
      })),
    );
    const due_at = Not(IsNull());
    const where = [
      { due_at, differences: MoreThan(0) },
      { due_at, has_failed: true },
    ];
    checks.add(async () => (await database.run((manager) => manager.findBy(DailyRun, where))).map(problemOf));
  }
}

function problemOf({ provider, starts_at, ends_at, differences, has_failed }: DailyRun): SystemProblem {
  const [from, to] = [starts_at, new Date(+ends_at - 1)].map((time) => time.toISOString().slice(0, 10));
  const command = `"paybelt reconcile ${provider} --from ${from} --to ${to}"`;
  const days = from === to ? from : `${from} to ${to}`;
  if (has_failed) {
    const summary = `${days} could not be compared with ${provider}.`;
    return { kind: 'reconciliation_failed', severity: 'warning', summary, detail: `${command} shows why.` };
  }
  return {
    kind: 'reconciliation_differs',
    severity: 'warning',
    summary: `Paybelt and ${provider} differ on ${days}.`,
    detail: `Differences: ${differences}. ${command} lists them.`,
  };
}
