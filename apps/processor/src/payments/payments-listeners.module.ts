import { Module } from '@nestjs/common';
import { PaymentsProcessorModule } from '#payments';
import { PaymentsListener } from './payments.listener.js';
import { RedactionsListener } from './redactions.listener.js';

@Module({ imports: [PaymentsProcessorModule], controllers: [PaymentsListener, RedactionsListener] })
export class PaymentsListenersModule {}
