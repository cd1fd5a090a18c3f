import { Global, Module } from '@nestjs/common';
import { ChangeNotifier } from '../events/change-notifier.js';
import { EventLog } from '../events/event-log.js';
import { EventReader } from '../events/event-reader.js';
import { PaymentActivity } from '../payment-activity.js';
import { PaymentEvents } from '../payment-events.js';
import { PaymentHooks } from './payment-hooks.js';
import { PaymentStore } from './payment-store.js';
import { TotalsHook } from './totals-hook.js';

const EXPORTED = [
  PaymentStore,
  PaymentHooks,
  EventLog,
  EventReader,
  ChangeNotifier,
  PaymentEvents,
  PaymentActivity,
];

/** Global, so that any module of the processor can register a hook or read the event log. */
@Global()
@Module({ providers: [...EXPORTED, TotalsHook], exports: EXPORTED })
export class PaymentStorageModule {}
