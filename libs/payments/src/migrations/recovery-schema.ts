import type { Schema } from '#platform';
import { DailyRun } from '../reconcile/daily-run.entity.js';
import { SuspectPeriod } from '../recovery/suspect-period.entity.js';
import { CommitLink } from '../storage/commits/commit-link.entity.js';
import { AddDailyRuns1800000005010 } from './add-daily-runs.migration.js';
import { KeepCommits1800000005000 } from './keep-commits.migration.js';

export const recoverySchema: Schema = {
  entities: [CommitLink, SuspectPeriod, DailyRun],
  migrations: [KeepCommits1800000005000, AddDailyRuns1800000005010],
};
