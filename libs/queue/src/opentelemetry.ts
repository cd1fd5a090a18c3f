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
import { messageOf } from './engine/failure.js';
import { asError } from './errors.js';
import type { QueueContext } from './nest/context.js';
import type { QueueTelemetry, TraceOptions } from './nest/telemetry.js';

/** The `telemetry` option of a client, a server or `QueueModule`, on the globally registered propagator. */
export class OpenTelemetry implements QueueTelemetry {
  constructor(private readonly tracer: Tracer = trace.getTracer('@paybelt/queue')) {}

  send<Result>(destination: string, call: () => Result, options: TraceOptions = {}): Result {
    const attributes = { 'messaging.system': 'redis', 'messaging.destination.name': destination };
    return this.tracer.startActiveSpan(
      `send ${destination}`,
      { kind: SpanKind.PRODUCER, attributes },
      (span) => {
        try {
          const result = call();
          // The caller gets the result itself, and with it any rejection.
          within([span], async () => result, options).catch(() => undefined);
          return result;
        } catch (error) {
          recordError(span, error, options);
          span.end();
          throw error;
        }
      },
    );
  }

  inject(headers: Record<string, string>): void {
    // A caller's baggage can be 8 kB, which a batch would store a thousand times.
    propagation.inject(propagation.deleteBaggage(activeContext.active()), headers);
  }

  /**
   * A single message continues its sender's trace. A batch has many senders, so its span links to them, and
   * each of their traces gets a span that links back.
   */
  run<Result>(
    { queue, messages }: QueueContext,
    call: () => Promise<Result>,
    traceOptions: TraceOptions = {},
  ): Promise<Result> {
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
      return this.tracer.startActiveSpan(name, options(idOf(0)), senders[0], (span) =>
        within([span], call, traceOptions),
      );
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
      return within([batch, ...spans], call, traceOptions);
    });
  }
}

async function within<Result>(
  spans: Span[],
  call: () => Promise<Result>,
  options: TraceOptions,
): Promise<Result> {
  try {
    return await call();
  } catch (error) {
    for (const span of spans) recordError(span, error, options);
    throw error;
  } finally {
    for (const span of spans) span.end();
  }
}

/** An error's message may quote the payload, so without `errorText` only its class is recorded. */
function recordError(span: Span, thrown: unknown, { errorText }: TraceOptions): void {
  const error = asError(thrown);
  span.setAttribute('error.type', error.name);
  span.setStatus({ code: SpanStatusCode.ERROR, ...(errorText && { message: messageOf(error) }) });
  if (errorText) span.recordException(error);
}
