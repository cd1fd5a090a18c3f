import { Module } from '@nestjs/common';
import { PaymentRepairs, PaymentsProcessorModule } from '#payments';
import { ClientSettings, provideSettings } from '#platform';
import { RepairsListener } from './repairs.listener.js';

@Module({
  imports: [PaymentsProcessorModule],
  controllers: [RepairsListener],
  providers: [PaymentRepairs, provideSettings(ClientSettings)],
})
export class ReconcileListenersModule {}
