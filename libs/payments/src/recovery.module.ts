import { Module } from '@nestjs/common';
import { provideSettings } from '#platform';
import { BooksProcessorModule } from './books.module.js';
import { OperationsProcessorModule } from './operations.module.js';
import { DailyReconciler } from './reconcile/daily-reconciler.js';
import { SuspectReconciler } from './reconcile/suspect-reconciler.js';
import { AofRewriter } from './recovery/aof-rewriter.js';
import { CommitWatch, RecoverySettings } from './recovery/commit-watch.js';
import { Erasures } from './recovery/erasures.js';
import { Healer } from './recovery/healer.js';
import { KeptCopyEraser } from './recovery/kept-copy-eraser.js';

/** Has a processor heal MySQL, and reconcile it with the providers. */
@Module({
  imports: [BooksProcessorModule, OperationsProcessorModule],
  providers: [
    Healer,
    CommitWatch,
    Erasures,
    KeptCopyEraser,
    AofRewriter,
    SuspectReconciler,
    DailyReconciler,
    provideSettings(RecoverySettings),
  ],
})
export class RecoveryModule {}
