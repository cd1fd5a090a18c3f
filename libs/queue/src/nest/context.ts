import { BaseRpcContext } from '@nestjs/microservices';
import type { Call } from '../engine/call.js';
import type { QueueMessage } from '../engine/delivery.js';

/** What `@Ctx()` gives a listener. */
export class QueueContext<Data = unknown> extends BaseRpcContext<[string, Call]> {
  get queue(): string {
    return this.args[0];
  }

  /** In the order of the payload. A listener without `batch` has one. */
  get messages(): QueueMessage<Data>[] {
    return this.args[1].deliveries as QueueMessage[] as QueueMessage<Data>[];
  }

  get message(): QueueMessage<Data> {
    return this.messages[0];
  }

  /** Aborts at the listener's timeout, when the lease is lost, and when a drain runs out of time. */
  get signal(): AbortSignal {
    return this.args[1].signal;
  }

  /** Once the listener returns, deliver these messages again later, without using an attempt. */
  snooze(delay: number | Date): void {
    for (const message of this.messages) message.snooze(delay);
  }
}
