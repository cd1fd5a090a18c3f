import { Module } from '@nestjs/common';
import { PaymentSearch, ReadingModule } from '#payments';
import { PaymentListController } from './payment-list.controller.js';
import { ReportsController } from './reports.controller.js';

@Module({
  imports: [ReadingModule],
  providers: [PaymentSearch],
  controllers: [PaymentListController, ReportsController],
})
export class FinanceApiModule {}
