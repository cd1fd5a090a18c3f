import { Global, Module } from '@nestjs/common';
import { ConfirmedReads } from '../events/confirmed-reads.js';
import { Commits } from '../storage/commits/commits.js';
import { CopyOverwriter } from '../storage/commits/copy-overwriter.js';
import { KeptCommits } from '../storage/commits/kept-commits.js';
import { SuspectPeriods } from './suspect-periods.js';

const SHARED = [
  Commits,
  CopyOverwriter,
  KeptCommits,
  SuspectPeriods,
  { provide: ConfirmedReads, useExisting: Commits },
];

/** What both apps need in order to write facts. */
@Global()
@Module({ providers: SHARED, exports: SHARED })
export class CommitsModule {}
