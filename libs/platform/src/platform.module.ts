import { type DynamicModule, Global, Logger, Module, type OnModuleInit } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { TypeOrmModule } from '@nestjs/typeorm';
import { DataSource } from 'typeorm';
import { QueueModule, type QueueModuleOptions, RedisQueueClient } from '#queue';
import { OpenTelemetry } from '#queue/opentelemetry';
import { BackgroundTasks } from './background/background-tasks.js';
import { Clock } from './background/clock.js';
import { FailingTasks } from './background/failing-tasks.js';
import { dataSourceOptions, type Schema } from './database/data-source.js';
import { Database } from './database/database.js';
import { PaybeltError } from './errors.js';
import { Metrics } from './monitoring/metrics.js';
import { MonitoringServer } from './monitoring/monitoring-server.js';
import { Readiness } from './monitoring/readiness.js';
import { StatusChecks } from './monitoring/status-checks.js';
import { queueConnection, QueueSettings, stopIfRefused } from './queue/connection.js';
import { addQueueGauges } from './queue/queue-gauges.js';
import { Settings } from './settings.js';
import { readSettings } from './settings/read-settings.js';
import {
  type AsyncOptions,
  PAYBELT_OPTIONS,
  type PaybeltOptions,
  SettingsModule,
} from './settings/settings.module.js';
import { Tracing } from './tracing/tracing.js';

export interface PlatformOptions {
  /** The service's name in traces. */
  service: string;
  /** What the root module was given. */
  options: AsyncOptions<PaybeltOptions>;
  database: { schemas: Schema[]; timeoutMs: number; multipleStatements: boolean };
  queue: Omit<QueueModuleOptions, 'url'>;
  /** The queue whose clock the app follows. */
  clockQueue: string;
}

/** What both apps stand on: settings, Redis, MySQL, the clock, background tasks, metrics, readiness and traces. */
@Global()
@Module({})
export class PlatformModule implements OnModuleInit {
  static forRoot({ service, options, database, queue, clockQueue }: PlatformOptions): DynamicModule {
    const providers = [
      {
        provide: Database,
        inject: [DataSource, Settings],
        useFactory: (dataSource: DataSource, settings: Settings) =>
          new Database(dataSource, database.timeoutMs, readSettings(QueueSettings, settings).leaseMs),
      },
      {
        provide: Tracing,
        inject: [Settings],
        useFactory: (settings: Settings) => Tracing.start(settings, service),
      },
      {
        provide: Clock,
        inject: [RedisQueueClient],
        useFactory: (client: RedisQueueClient) => new Clock(client, clockQueue),
      },
      BackgroundTasks,
      FailingTasks,
      StatusChecks,
      Metrics,
      Readiness,
      MonitoringServer,
    ];
    return {
      module: PlatformModule,
      imports: [
        SettingsModule.registerAsync(options),
        QueueModule.forRootAsync({
          inject: [Settings, Tracing],
          useFactory: (settings: Settings, { isOn, tracer }: Tracing) => ({
            ...queueConnection(settings, queue),
            lease: readSettings(QueueSettings, settings).leaseMs,
            // No listener of ours computes for long, so a blocked event loop means a frozen processor.
            renewWhileBlocked: false,
            telemetry: isOn ? new OpenTelemetry(tracer) : undefined,
          }),
        }),
        TypeOrmModule.forRootAsync({
          inject: [Settings, PAYBELT_OPTIONS],
          useFactory: (settings: Settings, { schemas = [] }: PaybeltOptions) => ({
            ...dataSourceOptions(settings, [...database.schemas, ...schemas], database),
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
    modules: ModulesContainer,
    tasks: BackgroundTasks,
    clock: Clock,
  ) {
    refuseSecondConnections(modules);
    tasks.add('read the time from Redis', async () => void (await clock.sync()), { everyMs: 1000 });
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
}

/** Nest gives out whichever global provider it finds first, so payments could go to another Redis or database. */
function refuseSecondConnections(modules: ModulesContainer): void {
  const conflicts: [token: object, remedy: string][] = [
    [
      Database,
      'GatewayModule and ProcessorModule each need a Nest application of their own, which may share a process',
    ],
    [
      RedisQueueClient,
      'Paybelt already provides QueueModule to the whole application: remove your QueueModule.forRoot()',
    ],
    [DataSource, "TypeORM's default connection is Paybelt's: give your TypeOrmModule.forRoot() a name"],
  ];
  for (const [token, remedy] of conflicts) {
    const providing = [...modules.values()].filter(
      ({ isGlobal, exports }) => isGlobal && exports.has(token as never),
    );
    if (providing.length > 1) throw new PaybeltError(remedy);
  }
}
