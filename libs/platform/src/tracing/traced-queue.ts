import { context, propagation, ROOT_CONTEXT, SpanKind, trace, type Tracer } from '@opentelemetry/api';
import {
  type Broadcast,
  type BroadcastReceipt,
  type QueueContext,
  QueueRecord,
  type Receipt,
  RedisQueueClient,
  type RedisQueueServer,
} from '#queue';

/** Puts the caller's trace context into the headers of each message. */
export class TracedQueueClient extends RedisQueueClient {
  override enqueue(queue: string, data: unknown): Promise<Receipt> {
    return super.enqueue(queue, withTraceContext(data));
  }

  override enqueueAll(queue: string, data: unknown[]): Promise<Receipt[]> {
    return super.enqueueAll(queue, data.map(withTraceContext));
  }

  override broadcastAll(exchange: string, broadcasts: Broadcast[]): Promise<BroadcastReceipt[]> {
    const traced = broadcasts.map(({ topic, data }) => ({ topic, data: withTraceContext(data) }));
    return super.broadcastAll(exchange, traced);
  }
}

/**
 * Runs each listener call in a span. A lone message continues its sender's trace. A batch has many senders,
 * so its span links to them, and each of their traces gets a span that links back.
 */
export function traceListeners(server: RedisQueueServer, tracer: Tracer): void {
  server.setOnProcessingStartHook((_, call, run) => {
    const { queue, messages } = call as QueueContext;
    const name = `process ${queue}`;
    const senders = messages.map(({ headers }) => propagation.extract(ROOT_CONTEXT, headers));
    const attributes = { 'messaging.system': 'redis', 'messaging.destination.name': queue };
    const options = (index: number): object => ({
      kind: SpanKind.CONSUMER,
      attributes: { ...attributes, 'messaging.message.id': messages[index].id },
    });
    if (messages.length === 1) {
      return tracer.startActiveSpan(name, options(0), senders[0], (span) => run().finally(() => span.end()));
    }
    const batchOptions = {
      kind: SpanKind.CONSUMER,
      attributes: { ...attributes, 'messaging.batch.message_count': messages.length },
      links: senders
        .flatMap((sender) => trace.getSpanContext(sender) ?? [])
        .map((each) => ({ context: each })),
    };
    return tracer.startActiveSpan(name, batchOptions, ROOT_CONTEXT, (batch) => {
      const links = [{ context: batch.spanContext() }];
      const spans = senders.flatMap((sender, index) =>
        trace.getSpanContext(sender) ? tracer.startSpan(name, { ...options(index), links }, sender) : [],
      );
      return run().finally(() => [batch, ...spans].forEach((span) => span.end()));
    });
  });
}

function withTraceContext(data: unknown): QueueRecord {
  const { data: payload, options } = data instanceof QueueRecord ? data : new QueueRecord(data);
  const headers = { ...options.headers };
  // A client's baggage can be 8 kB, which a batch would store a thousand times.
  propagation.inject(propagation.deleteBaggage(context.active()), headers);
  return new QueueRecord(payload, { ...options, headers });
}
