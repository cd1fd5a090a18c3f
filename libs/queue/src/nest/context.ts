import { BaseRpcContext } from '@nestjs/microservices';
import type { Call } from '../engine/call.js';
import type { QueueMessage } from '../engine/delivery.js';
import { SERIALIZED_HEADER } from './serialization.js';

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

  /** Aborts at the listener's timeout, when the message is canceled or its lease lost, and when a drain runs out of time. */
  get signal(): AbortSignal {
    return this.args[1].signal;
  }

  /** The queue's name, under the method name of Nest's own contexts. */
  getPattern(): string {
    return this.queue;
  }

  /** The message's headers, which hold the metadata of the sender's dispatch hook; undefined without any. */
  getMetadata(): Record<string, string> | undefined {
    const { [SERIALIZED_HEADER]: _marker, ...metadata } = this.message.headers;
    return Object.keys(metadata).length > 0 ? metadata : undefined;
  }

  /** In a flow: the results of this message's children, in their order. In a batch, `index` chooses the message. */
  childResults<Result = unknown>(index = 0): Result[] {
    return (this.args[1].deliveries[index].envelope.extras?.results ?? []) as Result[];
  }

  /** Stores a value for `client.job`. It need not be awaited. */
  async progress(value: unknown): Promise<void> {
    await Promise.all(this.messages.map((message) => message.progress(value)));
  }

  /** Once the listener returns, deliver these messages again later, without using an attempt. */
  snooze(delay: number | Date): void {
    for (const message of this.messages) message.snooze(delay);
  }
}
