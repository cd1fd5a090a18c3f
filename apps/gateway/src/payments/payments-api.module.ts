import { Module } from '@nestjs/common';
import { PaymentsGatewayModule } from '#payments';
import { EventsController } from './events.controller.js';
import { IntakeController } from './intake.controller.js';
import { PaymentsAdminController } from './payments-admin.controller.js';
import { PaymentsController } from './payments.controller.js';

@Module({
  imports: [PaymentsGatewayModule],
  controllers: [IntakeController, PaymentsController, EventsController, PaymentsAdminController],
})
export class PaymentsApiModule {}
