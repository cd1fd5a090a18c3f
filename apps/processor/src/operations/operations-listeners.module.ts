import { Module } from '@nestjs/common';
import { OperationsProcessorModule } from '#payments';
import { ProvidersListener } from './providers.listener.js';
import { RequestsListener } from './requests.listener.js';

@Module({ imports: [OperationsProcessorModule], controllers: [ProvidersListener, RequestsListener] })
export class OperationsListenersModule {}
