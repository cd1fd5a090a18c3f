import { Module } from '@nestjs/common';
import { PaymentsGatewayModule } from '#payments';
import { IntakeController } from './intake.controller.js';
import { PaymentsController } from './payments.controller.js';

@Module({ imports: [PaymentsGatewayModule], controllers: [IntakeController, PaymentsController] })
export class PaymentsApiModule {}
