import { Module } from '@nestjs/common';
import { GatewayModule, ProcessorModule } from 'paybelt';
import { GiftCardProvider, GiftCards } from './gift-card.provider.js';
import { LoyaltyController } from './loyalty.controller.js';
import { loyaltySchema } from './loyalty.entity.js';
import { LoyaltyHook } from './loyalty.hook.js';
import { Mailer, ReceiptsListener } from './receipts.listener.js';
import { tillScheme } from './till.scheme.js';

// The processor calls a provider, and the gateway has to know that it exists.
@Module({ providers: [GiftCards, GiftCardProvider] })
class GiftCardModule {}

@Module({
  imports: [
    GatewayModule.forRoot({ schemas: [loyaltySchema], webhookSchemes: [tillScheme] }),
    GiftCardModule,
  ],
  controllers: [LoyaltyController],
})
export class ShopGateway {}

@Module({
  imports: [ProcessorModule.forRoot({ schemas: [loyaltySchema] }), GiftCardModule],
  controllers: [ReceiptsListener],
  providers: [LoyaltyHook, Mailer],
})
export class ShopProcessor {}
