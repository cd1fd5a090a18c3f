import { Module } from '@nestjs/common';
import { ImportWriter, SearchIndexer } from '#payments';
import { ImportsListener } from './imports.listener.js';

@Module({ providers: [SearchIndexer, ImportWriter], controllers: [ImportsListener] })
export class FinanceListenersModule {}
