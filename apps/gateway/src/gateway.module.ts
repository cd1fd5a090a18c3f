import { type DynamicModule, Module, type NestModule } from '@nestjs/common';
import { APP_FILTER, APP_PIPE } from '@nestjs/core';
import { paymentsSchema } from '#payments';
import { type AsyncOptions, DtoPipe, PlatformModule } from '#platform';
import { ProvidersGatewayModule } from '#providers';
import { PAYMENTS_QUEUE } from '#topology';
import { webhooksSchema } from '#webhooks';
import { AccessModule } from './access/access.module.js';
import { AuditController } from './admin/audit.controller.js';
import { Auditor } from './admin/auditor.js';
import { FinanceApiModule } from './finance/finance-api.module.js';
import type { GatewayOptions } from './gateway-options.js';
import { GATEWAY_QUEUES } from './gateway-queues.js';
import { HealthController } from './health.controller.js';
import { HttpSetup } from './http/http-setup.js';
import { OpenApi } from './http/openapi.js';
import { ProblemFilter } from './http/problems.js';
import { RequestObserver } from './http/request-observer.js';
import { RouteHooks } from './http/route-hooks.js';
import { OperationsApiModule } from './operations/operations-api.module.js';
import { PaymentsApiModule } from './payments/payments-api.module.js';
import { QueuesApiModule } from './queues/queues-api.module.js';
import { RecoveryApiModule } from './recovery/recovery-api.module.js';
import { WebhooksApiModule } from './webhooks/webhooks-api.module.js';

/** The HTTP API. It installs the key check, validation and error answers for every route of its application. */
@Module({
  imports: [
    ProvidersGatewayModule,
    AccessModule,
    PaymentsApiModule,
    OperationsApiModule,
    FinanceApiModule,
    WebhooksApiModule,
    QueuesApiModule,
    RecoveryApiModule,
  ],
  controllers: [HealthController, AuditController],
  providers: [
    { provide: APP_PIPE, useClass: DtoPipe },
    { provide: APP_FILTER, useClass: ProblemFilter },
    Auditor,
    HttpSetup,
    OpenApi,
    RequestObserver,
    RouteHooks,
  ],
})
export class GatewayModule implements NestModule {
  static forRoot(options: GatewayOptions = {}): DynamicModule {
    return this.forRootAsync({ useFactory: () => options });
  }

  static forRootAsync(options: AsyncOptions<GatewayOptions>): DynamicModule {
    const platform = PlatformModule.forRoot({
      service: 'paybelt-gateway',
      options,
      // A client must have its answer within 3 s.
      database: { schemas: [paymentsSchema, webhooksSchema], timeoutMs: 2500, multipleStatements: false },
      queue: GATEWAY_QUEUES,
      clockQueue: PAYMENTS_QUEUE,
    });
    return { module: GatewayModule, imports: [platform] };
  }

  constructor(private readonly http: HttpSetup) {}

  /** This is the only hook that Nest calls once the HTTP adapter is known and before it declares the routes. */
  configure(): void {
    this.http.install();
  }
}
