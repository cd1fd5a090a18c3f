import { Module } from '@nestjs/common';
import { ImportWriter, OldTotalsWatcher, SearchIndexer } from '#payments';
import { ImportsListener } from './imports.listener.js';

@Module({ providers: [SearchIndexer, OldTotalsWatcher, ImportWriter], controllers: [ImportsListener] })
export class FinanceListenersModule {}
