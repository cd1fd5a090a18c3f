import { Module } from '@nestjs/common';
import { PaymentsProcessorModule } from '#payments';
import { PaymentsListener } from './payments.listener.js';
import { ProviderListeners } from './provider-listeners.js';

@Module({
  imports: [PaymentsProcessorModule],
  controllers: [PaymentsListener],
  providers: [ProviderListeners],
})
export class PaymentsListenersModule {}
