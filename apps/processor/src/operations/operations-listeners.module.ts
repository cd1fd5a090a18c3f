import { Module } from '@nestjs/common';
import { OperationsProcessorModule } from '#payments';
import { ProviderListeners } from './provider-listeners.js';
import { ResolutionsListener } from './resolutions.listener.js';

@Module({
  imports: [OperationsProcessorModule],
  controllers: [ResolutionsListener],
  providers: [ProviderListeners],
})
export class OperationsListenersModule {}
