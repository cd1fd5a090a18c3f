import { Injectable } from '@nestjs/common';
import { BackgroundTasks, Clock } from '#platform';
import { OutboundSettings } from '../endpoints/outbound-settings.js';
import { Caller } from './caller.js';
import { DeliveryStore } from './delivery-store.js';
import { Feeds } from './feeds.js';
import { Targets } from './targets.js';

/** The services that every `EndpointWorker` shares. Nest cannot inject them, since workers come and go. */
@Injectable()
export class WorkerTools {
  constructor(
    readonly store: DeliveryStore,
    readonly feeds: Feeds,
    readonly caller: Caller,
    readonly targets: Targets,
    readonly settings: OutboundSettings,
    readonly clock: Clock,
    readonly tasks: BackgroundTasks,
  ) {}
}
