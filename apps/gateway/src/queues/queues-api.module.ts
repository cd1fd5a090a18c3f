import { Module } from '@nestjs/common';
import { OperationsGatewayModule } from '#payments';
import { ProvidersController } from '../admin/providers.controller.js';
import { DeadLettersController } from './dead-letters.controller.js';
import { QueueHistory } from './queue-history.js';
import { QueueNamePipe } from './queue-name.pipe.js';
import { QueuesController } from './queues.controller.js';
import { StatusController } from './status.controller.js';
import { SubscriptionsController } from './subscriptions.controller.js';
import { SystemStatus } from './system-status.js';

/** The operator's routes for queues and for the state of the whole system. They work while MySQL is down. */
@Module({
  imports: [OperationsGatewayModule],
  controllers: [
    StatusController,
    QueuesController,
    DeadLettersController,
    SubscriptionsController,
    ProvidersController,
  ],
  providers: [QueueHistory, QueueNamePipe, SystemStatus],
})
export class QueuesApiModule {}
