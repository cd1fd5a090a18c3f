import { Module } from '@nestjs/common';
import { provideSettings } from '#platform';
import { ProviderSettings } from './providers/provider-settings.js';
import { ReadingModule } from './reading/reading.module.js';
import { PaymentStorageModule } from './storage.module.js';
import { OrderAdmission } from './intake/order-admission.js';
import { OperationHooks } from './operations/operation-hooks.js';
import { OperationQueue } from './operations/operation-queue.js';
import { OperationChecks } from './operations/operation-checks.js';
import { OverdueSweep } from './operations/overdue-sweep.js';
import { PaymentRefresher } from './operations/requests/payment-refresher.js';
import { ProviderReports } from './operations/requests/provider-reports.js';
import { RefundFinder } from './operations/requests/refund-finder.js';
import { RefundTargetReader } from './operations/requests/refund-target-reader.js';
import { RequestIntake } from './operations/requests/request-intake.js';
import { RequestRecorder } from './operations/requests/request-recorder.js';
import { ReviewRequests } from './operations/requests/review-requests.js';
import { OperationRunner } from './operations/runner/operation-runner.js';
import { ProviderCalls } from './operations/runner/provider-calls.js';
import { OperationActivity } from './operations/state/operation-activity.js';
import { PaymentStateReader } from './operations/state/payment-state-reader.js';
import { PaymentStateStore } from './operations/state/payment-state-store.js';

const SHARED = [PaymentStateReader, OperationQueue];
const FOR_CONTROLLERS = [RequestIntake, PaymentRefresher, RefundFinder, ReviewRequests];
const FOR_LISTENERS = [OperationRunner, RequestRecorder, ProviderReports];

@Module({
  imports: [ReadingModule],
  providers: [...SHARED, ...FOR_CONTROLLERS, RefundTargetReader, OperationChecks],
  exports: [...SHARED, ...FOR_CONTROLLERS],
})
export class OperationsGatewayModule {}

@Module({
  imports: [PaymentStorageModule, ReadingModule],
  providers: [
    ...SHARED,
    ...FOR_LISTENERS,
    provideSettings(ProviderSettings),
    PaymentStateStore,
    ProviderCalls,
    OperationActivity,
    OperationHooks,
    OrderAdmission,
    OverdueSweep,
  ],
  exports: [...SHARED, ...FOR_LISTENERS, ProviderSettings, PaymentStateStore, OrderAdmission],
})
export class OperationsProcessorModule {}
