import {
  context as activeContext,
  propagation,
  ROOT_CONTEXT,
  type Span,
  SpanKind,
  type SpanOptions,
  SpanStatusCode,
  trace,
  type Tracer,
} from '@opentelemetry/api';
import { asError } from './errors.js';
import type { QueueContext } from './nest/context.js';
import type { QueueTelemetry } from './nest/telemetry.js';

/** The `telemetry` option of a client, a server or `QueueModule`, on the globally registered propagator. */
export class OpenTelemetry implements QueueTelemetry {
  constructor(private readonly tracer: Tracer = trace.getTracer('@paybelt/queue')) {}

  inject(headers: Record<string, string>): void {
    // A caller's baggage can be 8 kB, which a batch would store a thousand times.
    propagation.inject(propagation.deleteBaggage(activeContext.active()), headers);
  }

  /**
   * A single message continues its sender's trace. A batch has many senders, so its span links to them, and
   * each of their traces gets a span that links back.
   */
  run<Result>({ queue, messages }: QueueContext, call: () => Promise<Result>): Promise<Result> {
    const name = `process ${queue}`;
    const senders = messages.map(({ headers }) => propagation.extract(ROOT_CONTEXT, headers));
    const options = (attributes: SpanOptions['attributes'], links?: SpanOptions['links']): SpanOptions => ({
      kind: SpanKind.CONSUMER,
      attributes: { 'messaging.system': 'redis', 'messaging.destination.name': queue, ...attributes },
      links,
    });
    const idOf = (index: number): SpanOptions['attributes'] => ({
      'messaging.message.id': messages[index].id,
    });
    if (messages.length === 1) {
      return this.tracer.startActiveSpan(name, options(idOf(0)), senders[0], (span) => within([span], call));
    }
    const links = senders
      .flatMap((sender) => trace.getSpanContext(sender) ?? [])
      .map((context) => ({ context }));
    const batchOptions = options({ 'messaging.batch.message_count': messages.length }, links);
    return this.tracer.startActiveSpan(name, batchOptions, ROOT_CONTEXT, (batch) => {
      const back = [{ context: batch.spanContext() }];
      const spans = senders.flatMap((sender, index) =>
        trace.getSpanContext(sender) ? this.tracer.startSpan(name, options(idOf(index), back), sender) : [],
      );
      return within([batch, ...spans], call);
    });
  }
}

async function within<Result>(spans: Span[], call: () => Promise<Result>): Promise<Result> {
  try {
    return await call();
  } catch (error) {
    // An error's message may quote the payload, so only its class is recorded.
    for (const span of spans)
      span.setAttribute('error.type', asError(error).name).setStatus({ code: SpanStatusCode.ERROR });
    throw error;
  } finally {
    for (const span of spans) span.end();
  }
}
