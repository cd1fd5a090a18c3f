import { Module, type OnApplicationBootstrap } from '@nestjs/common';
import type { CustomStrategy } from '@nestjs/microservices';
import { Database, Metrics, PaybeltError, Readiness, RedisQueueServer } from '#platform';
import { PAYMENTS_QUEUE } from '#topology';

/** The options for `NestFactory.createMicroservice` and `connectMicroservice` that run ProcessorModule's listeners. */
export const PROCESSOR_TRANSPORT = {
  inject: [RedisQueueServer],
  useFactory: (strategy: RedisQueueServer): CustomStrategy => ({ strategy }),
};

/** Reports the state of the transport's server to readiness and the metrics. */
@Module({})
export class TransportModule implements OnApplicationBootstrap {
  constructor(
    private readonly server: RedisQueueServer,
    database: Database,
    readiness: Readiness,
    metrics: Metrics,
  ) {
    readiness.require('redis', () => server.isConsuming());
    readiness.require('mysql', () => database.checkWritable());

    const handled = metrics.counter('paybelt_messages_handled_total', 'Messages given to a listener', [
      'queue',
    ]);
    const failures = metrics.counter('paybelt_messages_failed_total', 'Messages that a listener failed', [
      'queue',
    ]);
    const dead = metrics.counter('paybelt_dead_letters_total', 'Messages that became dead letters', [
      'queue',
    ]);
    const calls = metrics.histogram('paybelt_listener_duration_seconds', 'Time of one listener call', [
      'queue',
    ]);
    server.on('handled', ({ queue, messages, failed, durationMs }) => {
      handled.inc({ queue }, messages);
      if (failed > 0) failures.inc({ queue }, failed);
      calls.observe({ queue }, durationMs / 1000);
    });
    server.on('deadLetter', ({ queue }) => dead.inc({ queue }));
    metrics.gauge(
      'paybelt_listener_overdue_seconds',
      'How far the longest running call is past its timeout',
      [],
      (gauge) => gauge.set(server.longestOverdueMs() / 1000),
    );
  }

  /** Without this, the listeners would be idle, or be served by Nest's default TCP transport to anyone. */
  onApplicationBootstrap(): void {
    if (this.server.getHandlers().has(PAYMENTS_QUEUE)) return;
    throw new PaybeltError(
      'ProcessorModule runs as a microservice: pass PROCESSOR_TRANSPORT to createMicroservice or connectMicroservice',
    );
  }
}
