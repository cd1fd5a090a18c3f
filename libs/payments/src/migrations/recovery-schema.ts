import type { Schema } from '#platform';
import { DailyRun } from '../reconcile/daily-run.entity.js';
import { SuspectPeriod } from '../recovery/suspect-period.entity.js';
import { CommitLink } from '../storage/commits/commit-link.entity.js';
import { AddDailyRuns1800000005010 } from './add-daily-runs.migration.js';
import { AddSentCursors1800000005030 } from './add-sent-cursors.migration.js';
import { CarryOverLosses1800000005020 } from './carry-over-losses.migration.js';
import { LogMissingEvents1800000005005 } from './log-missing-events.migration.js';
import { KeepCommits1800000005000 } from './keep-commits.migration.js';

export const recoverySchema: Schema = {
  entities: [CommitLink, SuspectPeriod, DailyRun],
  migrations: [
    KeepCommits1800000005000,
    LogMissingEvents1800000005005,
    AddDailyRuns1800000005010,
    CarryOverLosses1800000005020,
    AddSentCursors1800000005030,
  ],
};
