import {
  type DynamicModule,
  Global,
  Logger,
  Module,
  type OnApplicationShutdown,
  type OnModuleInit,
} from '@nestjs/common';
import { TypeOrmModule } from '@nestjs/typeorm';
import { DataSource } from 'typeorm';
import { RedisQueueClient } from '#queue';
import { dataSourceOptions, type Schema } from './database/data-source.js';
import { Database } from './database/database.js';
import { Metrics } from './monitoring/metrics.js';
import { MonitoringServer } from './monitoring/monitoring-server.js';
import { Readiness } from './monitoring/readiness.js';
import { queueConnection, type QueueLayout, stopIfRefused } from './queue/connection.js';
import { addQueueGauges } from './queue/queue-gauges.js';
import { Settings } from './settings.js';
import {
  type AsyncOptions,
  PAYBELT_OPTIONS,
  type PaybeltOptions,
  SettingsModule,
} from './settings/settings.module.js';
import { TracedQueueClient } from './tracing/traced-queue.js';
import { Tracing } from './tracing/tracing.js';

export interface PlatformOptions {
  role: keyof typeof ROLES;
  /** What the root module was given. */
  options: AsyncOptions<PaybeltOptions>;
  schemas: Schema[];
  layout: QueueLayout;
}

const ROLES = {
  // A client must have its answer within 3 s, and intake stops before Redis is full.
  gateway: { databaseTimeout: 2500, multipleStatements: false, whenFull: 'refuse' },
  // Follow-ups must get through for a backlog to drain.
  processor: { databaseTimeout: 20_000, multipleStatements: true, whenFull: 'overflow' },
} as const;

/** What both apps stand on. */
@Global()
@Module({})
export class PlatformModule implements OnModuleInit, OnApplicationShutdown {
  static forRoot({ role, options, schemas, layout }: PlatformOptions): DynamicModule {
    const { databaseTimeout, multipleStatements, whenFull } = ROLES[role];
    const providers = [
      {
        provide: Database,
        inject: [DataSource],
        useFactory: (dataSource: DataSource) => new Database(dataSource, databaseTimeout),
      },
      {
        provide: Tracing,
        inject: [Settings],
        useFactory: (settings: Settings) => Tracing.start(settings, `paybelt-${role}`),
      },
      {
        provide: RedisQueueClient,
        inject: [Settings, Tracing],
        useFactory: (settings: Settings, { isOn }: Tracing) =>
          new (isOn ? TracedQueueClient : RedisQueueClient)({
            ...queueConnection(settings, layout),
            whenFull,
          }),
      },
      Metrics,
      Readiness,
      MonitoringServer,
    ];
    return {
      module: PlatformModule,
      imports: [
        SettingsModule.registerAsync(options),
        TypeOrmModule.forRootAsync({
          inject: [Settings, PAYBELT_OPTIONS],
          useFactory: (settings: Settings, own: PaybeltOptions) => ({
            ...dataSourceOptions(settings, [...schemas, ...(own.schemas ?? [])], { multipleStatements }),
            // Database connects it, so that the start does not depend on MySQL.
            manualInitialization: true,
          }),
        }),
      ],
      providers,
      exports: providers,
    };
  }

  constructor(
    private readonly queue: RedisQueueClient,
    metrics: Metrics,
  ) {
    addQueueGauges(metrics, queue.inspector);
  }

  async onModuleInit(): Promise<void> {
    const logger = new Logger('Redis');
    await this.queue.connect().catch((error: Error) => {
      stopIfRefused(error);
      logger.warn(error.message);
    });
    this.queue.on('error', (error) => logger.warn(error.message));
  }

  async onApplicationShutdown(): Promise<void> {
    await this.queue.close();
  }
}
