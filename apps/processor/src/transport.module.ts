import { Global, Module } from '@nestjs/common';
import {
  Database,
  ListenerSettings,
  Metrics,
  queueConnection,
  Readiness,
  RedisQueueServer,
  Settings,
  traceListeners,
  Tracing,
} from '#platform';
import { QUEUE_LAYOUT } from '#topology';

function createServer(settings: Settings, listeners: ListenerSettings, tracing: Tracing): RedisQueueServer {
  const server = new RedisQueueServer({
    ...queueConnection(settings, QUEUE_LAYOUT),
    lease: settings.integer('QUEUE_LEASE_MS', { min: 500 }),
    listeners: listeners.byQueue,
  });
  if (tracing.isOn) traceListeners(server, tracing.tracer);
  return server;
}

/** The transport's server, and what readiness and the metrics learn from it. */
@Global()
@Module({
  providers: [
    ListenerSettings,
    { provide: RedisQueueServer, inject: [Settings, ListenerSettings, Tracing], useFactory: createServer },
  ],
  exports: [ListenerSettings, RedisQueueServer],
})
export class TransportModule {
  constructor(server: RedisQueueServer, database: Database, readiness: Readiness, metrics: Metrics) {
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
  }
}
