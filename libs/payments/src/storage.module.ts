import { Global, Module } from '@nestjs/common';
import { provideSettings } from '#platform';
import { ChangeNotifier } from './events/change-notifier.js';
import { EventLog } from './events/event-log.js';
import { EventPublisher } from './events/event-publisher.js';
import { EventReader } from './events/event-reader.js';
import { MysqlMonitor } from './recovery/mysql-monitor.js';
import { ActivitySettings, PaymentActivity } from './storage/payment-activity.js';
import { StorageStatus } from './storage/storage-status.js';
import { PaymentHooks } from './model/payment-hooks.js';
import { PaymentStore } from './storage/payment-store.js';
import { TotalsHook } from './storage/totals-hook.js';

import { CommitsModule } from './recovery/commits.module.js';

const EXPORTED = [
  PaymentStore,
  PaymentHooks,
  EventLog,
  EventReader,
  EventPublisher,
  ChangeNotifier,
  PaymentActivity,
];

/** Global, so that any module of the processor can register a hook or read the event log. */
@Global()
@Module({
  imports: [CommitsModule],
  providers: [...EXPORTED, provideSettings(ActivitySettings), StorageStatus, MysqlMonitor, TotalsHook],
  exports: EXPORTED,
})
export class PaymentStorageModule {}
