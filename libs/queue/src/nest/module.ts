import {
  type DynamicModule,
  type FactoryProvider,
  Inject,
  Module,
  type ModuleMetadata,
  type OnApplicationShutdown,
} from '@nestjs/common';
import { QueueInspector } from '../engine/inspector.js';
import type { RedisQueueClientOptions } from './client-proxy.js';
import { RedisQueueClient } from './client.js';
import { nameOf, type QueueName } from './definition.js';
import { QueueHealthIndicator } from './health.js';
import { Queue } from './queue.js';
import { RedisQueueServer, type RedisQueueServerOptions } from './server.js';

const OPTIONS = Symbol('QueueModuleOptions');
/** The queue behind each token that was asked for, so that no module has to register its queues. */
const queuesByToken = new Map<string, string>();

export type QueueModuleOptions = RedisQueueClientOptions & RedisQueueServerOptions;

export interface QueueModuleAsyncOptions
  extends
    Pick<ModuleMetadata, 'imports'>,
    Pick<FactoryProvider<QueueModuleOptions>, 'inject' | 'useFactory'> {}

/** The injection token of a queue, for a factory's `inject` and for `overrideProvider`. */
export function getQueueToken(queue: QueueName): string {
  const token = `PaybeltQueue:${nameOf(queue)}`;
  queuesByToken.set(token, nameOf(queue));
  return token;
}

export function InjectQueue(queue: QueueName): ParameterDecorator & PropertyDecorator {
  return Inject(getQueueToken(queue));
}

/**
 * Provides the client, the inspector, the health indicator, each injected queue and the server to the whole
 * application. The server consumes only once it is the strategy of a microservice.
 */
@Module({})
export class QueueModule implements OnApplicationShutdown {
  constructor(@Inject(RedisQueueClient) private readonly client: RedisQueueClient) {}

  static forRoot(options: QueueModuleOptions): DynamicModule {
    return this.forRootAsync({ useFactory: () => options });
  }

  static forRootAsync({ imports, inject, useFactory }: QueueModuleAsyncOptions): DynamicModule {
    return {
      module: QueueModule,
      global: true,
      imports,
      // Nest reads these when it builds the application, by which time every @InjectQueue has been evaluated.
      get providers() {
        return [{ provide: OPTIONS, inject, useFactory }, ...sharedProviders()];
      },
      get exports() {
        return sharedProviders().map(({ provide }) => provide);
      },
    };
  }

  /** This is Nest's last hook, so listeners can still emit while they drain. */
  onApplicationShutdown(): Promise<void> {
    return this.client.close();
  }
}

function sharedProviders(): FactoryProvider[] {
  return [
    {
      provide: RedisQueueClient,
      inject: [OPTIONS],
      useFactory: (options: QueueModuleOptions) => new RedisQueueClient(options),
    },
    {
      provide: RedisQueueServer,
      inject: [OPTIONS],
      useFactory: (options: QueueModuleOptions) => new RedisQueueServer(options),
    },
    {
      provide: QueueInspector,
      inject: [RedisQueueClient],
      useFactory: (client: RedisQueueClient) => client.inspector,
    },
    {
      provide: QueueHealthIndicator,
      inject: [RedisQueueClient, RedisQueueServer],
      useFactory: (client: RedisQueueClient, server: RedisQueueServer) =>
        new QueueHealthIndicator(client, server),
    },
    ...[...queuesByToken].map(([provide, name]) => ({
      provide,
      inject: [RedisQueueClient],
      useFactory: (client: RedisQueueClient) => new Queue(client, name),
    })),
  ];
}
