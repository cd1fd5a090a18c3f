import { Module } from '@nestjs/common';
import { SearchIndexer } from '#payments';

@Module({ providers: [SearchIndexer] })
export class FinanceListenersModule {}
