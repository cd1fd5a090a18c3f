import type { ReadPacket, Serializer } from '@nestjs/microservices';
import type { Broadcast } from '../engine/broadcaster.js';
import type { FlowNode } from '../engine/flow-plan.js';
import { asRecord, QueueRecord } from '../record.js';
import { type DataOrRecord, nameOf, type QueueDefinition, type QueueName } from './definition.js';
import { SERIALIZED_HEADER } from './serialization.js';
import type { QueueTelemetry } from './telemetry.js';

/** Nest 11's packets have no metadata. */
export type DispatchPacket = ReadPacket & { metadata?: Record<string, string> };

const MAX_FLOW_DEPTH = 100;

export interface Flow {
  queue: QueueName;
  /** A payload or a `QueueRecord`. */
  data: unknown;
  children?: readonly Flow[];
}

/** Holds each node of a flow to the types of its queue's definition. */
export type TypedFlow<Node> = Node extends { queue: infer Name }
  ? {
      queue: Name;
      data: Name extends QueueDefinition<infer Data> ? DataOrRecord<Data> : unknown;
      children?: Node extends { children: readonly (infer Child)[] }
        ? readonly TypedFlow<Child>[]
        : readonly Flow[];
    }
  : never;

/** Passes each message that a client sends through its dispatch hook, telemetry and serializer. */
export class OutgoingPipeline {
  hook?: (packet: DispatchPacket) => void;

  constructor(
    private readonly options: { serializer?: Serializer; telemetry?: QueueTelemetry; errorText?: boolean },
  ) {}

  /** Runs `send` in a producer's span, which the messages that it prepares then carry. */
  traced<Result>(destination: string, send: () => Result): Result {
    const { telemetry, errorText } = this.options;
    return telemetry?.send ? telemetry.send(destination, send, { errorText }) : send();
  }

  prepare(pattern: unknown, dataOrRecord: unknown): unknown {
    const { serializer, telemetry } = this.options;
    if (!this.hook && !serializer && !telemetry) return dataOrRecord;
    const { data, options } = asRecord(dataOrRecord);
    const packet: DispatchPacket = { pattern, data };
    this.hook?.(packet);
    // As on Nest's other transports with headers, those of the record win.
    const headers = { ...packet.metadata, ...options.headers };
    telemetry?.inject(headers);
    if (serializer) headers[SERIALIZED_HEADER] = '1';
    return new QueueRecord(
      serializer ? serializer.serialize(packet) : packet.data,
      Object.keys(headers).length > 0 ? { ...options, headers } : options,
    );
  }

  prepareBroadcasts(broadcasts: Broadcast[]): Broadcast[] {
    return broadcasts.map(({ topic, data }) => ({ topic, data: this.prepare(topic, data) }));
  }

  prepareFlow({ queue, data, children = [], ...others }: Flow, depth = 1): FlowNode {
    const [unknown] = Object.keys(others);
    if (unknown) throw new TypeError(`A flow has no key "${unknown}"; it takes queue, data and children`);
    if (depth > MAX_FLOW_DEPTH) throw new RangeError(`A flow has at most ${MAX_FLOW_DEPTH} levels`);
    return {
      queue: nameOf(queue),
      data: this.prepare(nameOf(queue), data),
      children: children.map((child) => this.prepareFlow(child, depth + 1)),
    };
  }

  /** For a schedule, whose messages belong to no caller and must be the same at every start. */
  serializeOnly(pattern: string, dataOrRecord: unknown): unknown {
    return new OutgoingPipeline({ serializer: this.options.serializer }).prepare(pattern, dataOrRecord);
  }
}
