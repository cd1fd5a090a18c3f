import { Module } from '@nestjs/common';
import { PaymentsGatewayModule } from '#payments';
import { IntakeController } from './intake.controller.js';
import { PaymentsController } from './payments.controller.js';
import { ReportsController } from './reports.controller.js';
import { ReviewController } from './review.controller.js';

@Module({
  imports: [PaymentsGatewayModule],
  controllers: [IntakeController, PaymentsController, ReportsController, ReviewController],
})
export class PaymentsApiModule {}
