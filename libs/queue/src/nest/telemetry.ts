import type { QueueContext } from './context.js';

/** Carries a trace from producer to listener. `@paybelt/queue/opentelemetry` implements it. */
export interface QueueTelemetry {
  /** Adds the caller's context to the headers of a message that is being sent. */
  inject(headers: Record<string, string>): void;
  /** Runs one call of a listener. */
  run<Result>(context: QueueContext, call: () => Promise<Result>): Promise<Result>;
}
