import type { Schema } from '#platform';
import { SuspectPeriod } from '../recovery/suspect-period.entity.js';
import { CommitLink } from '../storage/commits/commit-link.entity.js';
import { KeepCommits1800000005000 } from './keep-commits.migration.js';

export const recoverySchema: Schema = {
  entities: [CommitLink, SuspectPeriod],
  migrations: [KeepCommits1800000005000],
};
