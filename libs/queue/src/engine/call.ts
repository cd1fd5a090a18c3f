import { performance } from 'node:perf_hooks';
import type { Delivery } from './delivery.js';

/** One call of a listener: a single message, or a batch. */
export class Call {
  readonly startedAt = performance.now();
  /** Why the call was first asked to stop. */
  abortReason: Error | undefined;
  isOverdue = false;
  private controller: AbortController | undefined;

  constructor(readonly deliveries: Delivery[]) {}

  /** It is made on demand, since an AbortController costs more than the rest of a delivery. */
  get signal(): AbortSignal {
    if (!this.controller) {
      this.controller = new AbortController();
      if (this.abortReason) this.controller.abort(this.abortReason);
    }
    return this.controller.signal;
  }

  get isAborted(): boolean {
    return this.abortReason !== undefined;
  }

  /** A listener that never looked at the signal cannot have stopped early because of it. */
  get mayHaveStoppedEarly(): boolean {
    return this.abortReason !== undefined && this.controller !== undefined;
  }

  abort(reason: Error): void {
    this.abortReason ??= reason;
    this.controller?.abort(reason);
  }
}
