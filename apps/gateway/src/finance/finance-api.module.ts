import { Module } from '@nestjs/common';
import { PaymentImporter, PaymentSearch, ReadingModule } from '#payments';
import { ImportController } from './import.controller.js';
import { PaymentListController } from './payment-list.controller.js';
import { ReportsController } from './reports.controller.js';

@Module({
  imports: [ReadingModule],
  providers: [PaymentSearch, PaymentImporter],
  controllers: [PaymentListController, ReportsController, ImportController],
})
export class FinanceApiModule {}
