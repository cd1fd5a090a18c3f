import { Global, Module } from '@nestjs/common';
import { ClientSettings, provideSettings } from '#platform';
import { ApiKeyAuth } from './api-key-auth.js';
import { ApiKeys } from './api-keys.js';
import { ClientController } from './client.controller.js';
import { RateLimit } from './rate-limit.js';

@Global()
@Module({
  controllers: [ClientController],
  providers: [provideSettings(ClientSettings), ApiKeys, ApiKeyAuth, RateLimit],
  exports: [ClientSettings, ApiKeyAuth, RateLimit],
})
export class AccessModule {}
