import { Module } from '@nestjs/common';
import { Providers, providersFromSettings } from '../providers/providers.js';
import { ReadingModule } from '../reading/reading.module.js';
import { Ledger } from '../storage/ledger.js';
import { PaymentStorageModule } from '../storage/storage.module.js';
import { ChargeQueue } from './charge-queue.js';
import { ChargeSchedule } from './charge-schedule.js';
import { Charger } from './charger.js';
import { CheckRebuilder } from './check-rebuilder.js';
import { ProviderCalls } from './provider-calls.js';
import { Resolver } from './resolver.js';
import { StripeEvents } from './stripe-events.js';

const FOR_LISTENERS = [Charger, ChargeQueue, ChargeSchedule, Resolver, StripeEvents];

@Module({ providers: [ChargeQueue, providersFromSettings], exports: [ChargeQueue, Providers] })
export class OperationsGatewayModule {}

@Module({
  imports: [PaymentStorageModule, ReadingModule],
  providers: [...FOR_LISTENERS, providersFromSettings, Ledger, ProviderCalls, CheckRebuilder],
  exports: [...FOR_LISTENERS, Providers],
})
export class OperationsProcessorModule {}
