import { type DynamicModule, Module } from '@nestjs/common';
import { paymentsSchema } from '#payments';
import { PlatformModule, type Settings } from '#platform';
import { QUEUE_LAYOUT } from '#topology';
import { webhooksSchema } from '#webhooks';
import { Gate } from './access/gate.js';
import { RateLimit } from './access/rate-limit.js';
import { AuditController } from './admin/audit.controller.js';
import { Auditor } from './admin/auditor.js';
import { QueuesController } from './admin/queues.controller.js';
import { FinanceApiModule } from './finance/finance-api.module.js';
import { HealthController } from './health.controller.js';
import { RequestObserver } from './http/request-observer.js';
import { RouteHooks } from './http/route-hooks.js';
import { OperationsApiModule } from './operations/operations-api.module.js';
import { PaymentsApiModule } from './payments/payments-api.module.js';
import { WebhooksApiModule } from './webhooks/webhooks-api.module.js';

@Module({})
export class GatewayModule {
  /** With `keyless`, which only `paybelt up` passes, a gateway that has no keys serves loopback without. */
  static forRoot(settings: Settings, { keyless = false } = {}): DynamicModule {
    const schemas = [paymentsSchema, webhooksSchema];
    const gate = new Gate(settings, keyless);
    return {
      module: GatewayModule,
      imports: [
        PlatformModule.forRoot({ role: 'gateway', settings, schemas, layout: QUEUE_LAYOUT }),
        PaymentsApiModule,
        OperationsApiModule,
        FinanceApiModule,
        WebhooksApiModule,
      ],
      controllers: [HealthController, QueuesController, AuditController],
      providers: [{ provide: Gate, useValue: gate }, RateLimit, Auditor, RequestObserver, RouteHooks],
    };
  }
}
