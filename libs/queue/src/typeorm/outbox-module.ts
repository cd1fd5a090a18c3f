import {
  type DynamicModule,
  type FactoryProvider,
  Global,
  type InjectionToken,
  Module,
} from '@nestjs/common';
import { DataSource } from 'typeorm';
import { RedisQueueClient } from '../nest/client.js';
import { Outbox, type OutboxOptions } from './outbox.js';

export interface OutboxModuleOptions extends OutboxOptions {
  /** For a named data source: `getDataSourceToken(name)`. */
  dataSource?: InjectionToken;
}

function outboxProvider({ dataSource = DataSource, ...options }: OutboxModuleOptions = {}): FactoryProvider {
  return {
    provide: Outbox,
    inject: [dataSource, RedisQueueClient],
    useFactory: (source: DataSource, client: RedisQueueClient) => new Outbox(source, client, options),
  };
}

/** Provides `Outbox` to the whole application, and relays its rows. It needs `QueueModule` and `TypeOrmModule`. */
@Global()
@Module({ providers: [outboxProvider()], exports: [Outbox] })
export class OutboxModule {
  /** Needed only to give options. */
  static forRoot(options?: OutboxModuleOptions): DynamicModule {
    return { module: OutboxModule, providers: [outboxProvider(options)] };
  }
}
