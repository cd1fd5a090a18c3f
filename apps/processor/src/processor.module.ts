import { type DynamicModule, Module } from '@nestjs/common';
import { paymentsSchema } from '#payments';
import { PlatformModule, type Settings } from '#platform';
import { QUEUE_LAYOUT } from '#topology';
import { webhooksSchema } from '#webhooks';
import { AuditListener } from './audit.listener.js';
import { OperationsListenersModule } from './operations/operations-listeners.module.js';
import { PaymentsListenersModule } from './payments/payments-listeners.module.js';
import { TransportModule } from './transport.module.js';
import { WebhooksListenersModule } from './webhooks/webhooks-listeners.module.js';

@Module({})
export class ProcessorModule {
  static forRoot(settings: Settings): DynamicModule {
    const schemas = [paymentsSchema, webhooksSchema];
    return {
      module: ProcessorModule,
      imports: [
        PlatformModule.forRoot({ role: 'processor', settings, schemas, layout: QUEUE_LAYOUT }),
        TransportModule,
        PaymentsListenersModule,
        OperationsListenersModule,
        WebhooksListenersModule,
      ],
      controllers: [AuditListener],
    };
  }
}
