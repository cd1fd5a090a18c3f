import { Module } from '@nestjs/common';
import { ReadingModule } from '#payments';
import { ReportsController } from './reports.controller.js';

@Module({ imports: [ReadingModule], controllers: [ReportsController] })
export class FinanceApiModule {}
