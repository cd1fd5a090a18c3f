import type { Deserializer, ReadPacket, Serializer, WritePacket } from '@nestjs/microservices';
import type { QueueMessage } from '../engine/delivery.js';
import type { Reply } from '../engine/requests.js';

/** Marks a message whose payload is a serializer's output for the whole packet, and not the bare data. */
export const SERIALIZED_HEADER = 'paybelt-serialized';

/** As in Nest's own transports: both get whole packets, such as `{ pattern, data }` or `{ id, response }`. */
export interface SerializationOptions {
  serializer?: Serializer;
  deserializer?: Deserializer;
}

export function isSerialized(message: Pick<QueueMessage, 'headers'>): boolean {
  return message.headers[SERIALIZED_HEADER] !== undefined;
}

/** The data for a listener. A deserializer sees a foreign producer's message as it came. */
export async function deserializeMessage(
  queue: string,
  message: Pick<QueueMessage, 'data' | 'plain' | 'headers'>,
  deserializer: Deserializer | undefined,
): Promise<unknown> {
  const { data, plain } = message;
  if (!deserializer) return isSerialized(message) && isPacket(data) ? data.data : data;
  const value = plain || isSerialized(message) ? data : { pattern: queue, data };
  return ((await deserializer.deserialize(value, { channel: queue })) as ReadPacket).data;
}

export function serializeReply(id: string, reply: Reply, serializer: Serializer): Reply {
  return { response: serializer.serialize({ id, ...reply }), isDisposed: reply.isDisposed, serialized: true };
}

export async function deserializeReply(reply: Reply, deserializer?: Deserializer): Promise<WritePacket> {
  const { serialized, ...packet } = reply;
  const value = serialized ? packet.response : packet;
  if (deserializer) return (await deserializer.deserialize(value)) as WritePacket;
  return isWritePacket(value) ? value : packet;
}

function isPacket(value: unknown): value is ReadPacket {
  return typeof value === 'object' && value !== null && ('pattern' in value || 'data' in value);
}

function isWritePacket(value: unknown): value is WritePacket {
  return (
    typeof value === 'object' &&
    value !== null &&
    ['err', 'response', 'isDisposed'].some((key) => key in value)
  );
}
