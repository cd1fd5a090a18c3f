import { Module } from '@nestjs/common';
import { OperationsGatewayModule, ReadingModule } from '#payments';
import { PaymentChangesController } from './payment-changes.controller.js';
import { RefundsController } from './refunds.controller.js';
import { PaymentReviewController, RefundReviewController } from './review.controller.js';

@Module({
  imports: [OperationsGatewayModule, ReadingModule],
  controllers: [PaymentChangesController, RefundsController, PaymentReviewController, RefundReviewController],
})
export class OperationsApiModule {}
