import { Module, type OnModuleInit } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyInstance } from 'fastify';
import { ChangeWaiter, PaymentsGatewayModule } from '#payments';
import { EventsController } from './events.controller.js';
import { IntakeController } from './intake.controller.js';
import { PaymentsAdminController } from './payments-admin.controller.js';
import { PaymentsController } from './payments.controller.js';

@Module({
  imports: [PaymentsGatewayModule],
  controllers: [IntakeController, PaymentsController, EventsController, PaymentsAdminController],
})
export class PaymentsApiModule implements OnModuleInit {
  constructor(
    private readonly host: HttpAdapterHost,
    private readonly waiter: ChangeWaiter,
  ) {}

  /** The server waits for its requests before it closes, and Nest's shutdown hooks may come only after that. */
  onModuleInit(): void {
    this.host.httpAdapter.getInstance<FastifyInstance>().addHook('preClose', (done) => {
      this.waiter.releaseAll();
      done();
    });
  }
}
