import { Module } from '@nestjs/common';
import { EventReader } from './events/event-reader.js';
import { PaymentIntake } from './intake/payment-intake.js';
import { PaymentRecorder } from './intake/payment-recorder.js';
import { OperationsGatewayModule, OperationsProcessorModule } from './operations/operations.module.js';
import { ReadingModule } from './reading/reading.module.js';
import { PaymentStorageModule } from './storage/storage.module.js';

/** Accepts and reads payments. Nothing in it writes to MySQL. */
@Module({
  imports: [OperationsGatewayModule, ReadingModule],
  providers: [PaymentIntake, EventReader],
  exports: [PaymentIntake, EventReader, ReadingModule],
})
export class PaymentsGatewayModule {}

/** Stores payments and publishes their events. */
@Module({
  imports: [OperationsProcessorModule, PaymentStorageModule],
  providers: [PaymentRecorder],
  exports: [PaymentRecorder],
})
export class PaymentsProcessorModule {}
