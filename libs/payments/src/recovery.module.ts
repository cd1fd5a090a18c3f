import { Module } from '@nestjs/common';
import { provideSettings } from '#platform';
import { OperationsProcessorModule } from './operations.module.js';
import { CommitWatch, RecoverySettings } from './recovery/commit-watch.js';
import { Erasures } from './recovery/erasures.js';
import { Healer } from './recovery/healer.js';

/** Has a processor heal MySQL. */
@Module({
  imports: [OperationsProcessorModule],
  providers: [Healer, CommitWatch, Erasures, provideSettings(RecoverySettings)],
})
export class RecoveryModule {}
