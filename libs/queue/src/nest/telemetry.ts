import type { QueueContext } from './context.js';

export interface TraceOptions {
  /** Whether a span may hold an error's message. */
  errorText?: boolean;
}

/** Carries a trace from producer to listener. `@paybelt/queue/opentelemetry` implements it. */
export interface QueueTelemetry {
  /** Runs a call that sends messages to a queue or an exchange. */
  send?<Result>(destination: string, call: () => Result, options?: TraceOptions): Result;
  /** Adds the caller's context to the headers of a message that is being sent. */
  inject(headers: Record<string, string>): void;
  /** Runs one call of a listener. */
  run<Result>(context: QueueContext, call: () => Promise<Result>, options?: TraceOptions): Promise<Result>;
}
