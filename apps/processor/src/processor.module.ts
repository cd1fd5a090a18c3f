import { type DynamicModule, Module } from '@nestjs/common';
import { BooksProcessorModule, paymentsSchema } from '#payments';
import { type AsyncOptions, type PaybeltOptions, PlatformModule } from '#platform';
import { ProvidersProcessorModule } from '#providers';
import { PAYMENTS_QUEUE, QUEUE_LAYOUT } from '#topology';
import { webhooksSchema } from '#webhooks';
import { AuditListener } from './audit.listener.js';
import { FinanceListenersModule } from './finance/finance-listeners.module.js';
import { OperationsListenersModule } from './operations/operations-listeners.module.js';
import { PaymentsListenersModule } from './payments/payments-listeners.module.js';
import { ReconcileListenersModule } from './reconcile/reconcile-listeners.module.js';
import { TransportModule } from './transport.module.js';
import { WebhooksListenersModule } from './webhooks/webhooks-listeners.module.js';

/** The listeners that store payments and webhooks, call providers and send webhooks. */
@Module({
  imports: [
    ProvidersProcessorModule,
    TransportModule,
    BooksProcessorModule,
    FinanceListenersModule,
    PaymentsListenersModule,
    OperationsListenersModule,
    ReconcileListenersModule,
    WebhooksListenersModule,
  ],
  controllers: [AuditListener],
})
export class ProcessorModule {
  static forRoot(options: PaybeltOptions = {}): DynamicModule {
    return this.forRootAsync({ useFactory: () => options });
  }

  static forRootAsync(options: AsyncOptions<PaybeltOptions>): DynamicModule {
    const platform = PlatformModule.forRoot({
      service: 'paybelt-processor',
      options,
      database: { schemas: [paymentsSchema, webhooksSchema], timeoutMs: 20_000, multipleStatements: true },
      // Follow-up messages must get through for a backlog to drain.
      queue: { ...QUEUE_LAYOUT, whenFull: 'overflow' },
      clockQueue: PAYMENTS_QUEUE,
    });
    return { module: ProcessorModule, imports: [platform] };
  }
}
