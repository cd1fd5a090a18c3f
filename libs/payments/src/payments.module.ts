import { Global, Module } from '@nestjs/common';
import { ChangeWaiter } from './events/change-waiter.js';
import { EventReader } from './events/event-reader.js';
import { PaymentIntake } from './intake/payment-intake.js';
import { PaymentRecorder } from './intake/payment-recorder.js';
import { RepairedPayments } from './intake/repaired-payments.js';
import { StoredKeysReader } from './intake/stored-keys-reader.js';
import { OperationsGatewayModule, OperationsProcessorModule } from './operations.module.js';
import { ReadingModule } from './reading/reading.module.js';
import { PaymentRedactor } from './redaction/payment-redactor.js';
import { QueuedEventEraser } from './redaction/queued-event-eraser.js';
import { RedactionRequests } from './redaction/redaction-requests.js';
import { ReconcileStatus } from './reconcile/reconcile-status.js';
import { CommitsModule } from './recovery/commits.module.js';
import { RecoveryModule } from './recovery.module.js';
import { RestoreWatch } from './recovery/restore-watch.js';
import { StorageStatus } from './storage/storage-status.js';
import { PaymentStorageModule } from './storage.module.js';

const FOR_CONTROLLERS = [
  PaymentIntake,
  RedactionRequests,
  ChangeWaiter,
  EventReader,
  RestoreWatch,
  StorageStatus,
];

/** Accepts and reads payments, for any module of the gateway. */
@Global()
@Module({
  imports: [CommitsModule, OperationsGatewayModule, ReadingModule],
  providers: [...FOR_CONTROLLERS, StoredKeysReader, ReconcileStatus],
  exports: [...FOR_CONTROLLERS, ReadingModule],
})
export class PaymentsGatewayModule {}

/** Stores and redacts payments. */
@Module({
  imports: [OperationsProcessorModule, PaymentStorageModule, ReadingModule, RecoveryModule],
  providers: [PaymentRecorder, RepairedPayments, PaymentRedactor, QueuedEventEraser],
  exports: [PaymentRecorder, RepairedPayments, PaymentRedactor],
})
export class PaymentsProcessorModule {}
