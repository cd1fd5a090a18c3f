import { type FactoryProvider, Global, Module } from '@nestjs/common';
import { DiscoveryModule, DiscoveryService } from '@nestjs/core';
import { Providers, ProviderSettings } from '#payments';
import { provideSettings, Settings } from '#platform';
import { AccountGuard } from './accounts/account-guard.js';
import { ModeGuard } from './accounts/mode-guard.js';
import { loadProviders } from './load-providers.js';

const providers: FactoryProvider<Providers> = {
  provide: Providers,
  inject: [Settings, DiscoveryService],
  useFactory: loadProviders,
};

/** Tells every module of a gateway what the providers can do. A gateway never calls one. */
@Global()
@Module({ imports: [DiscoveryModule], providers: [providers, ModeGuard], exports: [Providers] })
export class ProvidersGatewayModule {}

/** Gives every module of a processor the providers. */
@Global()
@Module({
  imports: [DiscoveryModule],
  providers: [providers, provideSettings(ProviderSettings), AccountGuard],
  exports: [Providers],
})
export class ProvidersProcessorModule {}
