import { Module } from '@nestjs/common';
import { BooksGatewayModule, PaymentImporter, PaymentSearch, ReadingModule } from '#payments';
import { BooksController, DisputesController, PayoutsController } from './books.controller.js';
import { MovementsController } from './movements.controller.js';
import { ImportController } from './import.controller.js';
import { PaymentListController } from './payment-list.controller.js';
import { ReportsController } from './reports.controller.js';

@Module({
  imports: [ReadingModule, BooksGatewayModule],
  providers: [PaymentSearch, PaymentImporter],
  controllers: [
    PaymentListController,
    ReportsController,
    MovementsController,
    BooksController,
    DisputesController,
    PayoutsController,
    ImportController,
  ],
})
export class FinanceApiModule {}
