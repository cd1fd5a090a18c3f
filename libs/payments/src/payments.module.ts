import { Module } from '@nestjs/common';
import { ChargeQueue } from './charging/charge-queue.js';
import { ChargeSchedule } from './charging/charge-schedule.js';
import { Charger } from './charging/charger.js';
import { CheckRebuilder } from './charging/check-rebuilder.js';
import { ProviderCalls } from './charging/provider-calls.js';
import { Resolver } from './charging/resolver.js';
import { StripeEvents } from './charging/stripe-events.js';
import { PaymentIntake } from './intake/payment-intake.js';
import { PaymentRecorder } from './intake/payment-recorder.js';
import { PaymentActivity } from './payment-activity.js';
import { PaymentEvents } from './payment-events.js';
import { Providers, providersFromSettings } from './providers/providers.js';
import { PaymentFinder } from './reading/payment-finder.js';
import { PaymentLists } from './reading/payment-lists.js';
import { PaymentSearch } from './reading/payment-search.js';
import { Ledger } from './storage/ledger.js';
import { PaymentStore } from './storage/payment-store.js';

const FOR_ROUTES = [PaymentIntake, PaymentFinder, PaymentSearch, PaymentLists, ChargeQueue];
const FOR_LISTENERS = [PaymentRecorder, Charger, ChargeSchedule, Resolver, StripeEvents];

/** Accepts and reads. Nothing in it writes to MySQL. */
@Module({ providers: [...FOR_ROUTES, providersFromSettings], exports: FOR_ROUTES })
export class PaymentsGatewayModule {}

/** Stores, charges and publishes. */
@Module({
  providers: [
    ...FOR_LISTENERS,
    providersFromSettings,
    PaymentStore,
    PaymentLists,
    Ledger,
    PaymentEvents,
    PaymentActivity,
    ProviderCalls,
    ChargeQueue,
    CheckRebuilder,
  ],
  exports: [...FOR_LISTENERS, Providers],
})
export class PaymentsProcessorModule {}
