import type { QueueInspector } from '#platform';
import { messagesIn } from '../operations/queued-messages.js';

/**
 * Puts these payloads in the place of their copies in a subscription. Each has its id first, and is the id of its
 * message. True once there was nothing to do: until then a copy may have moved meanwhile, or be with a listener.
 */
export async function replaceCopies(
  inspector: QueueInspector,
  queue: string,
  payloads: { id: string }[],
): Promise<boolean> {
  const ids = new Set(payloads.map(({ id }) => id));
  let isRunning = false;
  for await (const { id } of messagesIn(inspector, queue, ['active'])) isRunning ||= ids.has(id);
  const replacements = payloads.map((data) => ({ startsWith: `{"id":"${data.id}"`, data }));
  return (await inspector.replacePayloads(queue, replacements)) === 0 && !isRunning;
}
