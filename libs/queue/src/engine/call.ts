import type { Delivery } from './delivery.js';

/** One call of a listener: a single message, or a batch. */
export class Call {
  readonly startedAt = performance.now();
  private controller?: AbortController;

  constructor(readonly deliveries: Delivery[]) {}

  // Made on demand, since an AbortController costs more than the rest of a delivery.
  get signal(): AbortSignal {
    return (this.controller ??= new AbortController()).signal;
  }

  abort(reason: Error): void {
    (this.controller ??= new AbortController()).abort(reason);
  }
}
