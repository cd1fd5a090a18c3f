import { Module } from '@nestjs/common';
import { OperationsGatewayModule } from '#payments';
import { SuspectPeriodsController } from './suspect-periods.controller.js';

@Module({ imports: [OperationsGatewayModule], controllers: [SuspectPeriodsController] })
export class RecoveryApiModule {}
