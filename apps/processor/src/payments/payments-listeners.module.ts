import { Module } from '@nestjs/common';
import { PaymentsProcessorModule } from '#payments';
import { PaymentsListener } from './payments.listener.js';

@Module({ imports: [PaymentsProcessorModule], controllers: [PaymentsListener] })
export class PaymentsListenersModule {}
