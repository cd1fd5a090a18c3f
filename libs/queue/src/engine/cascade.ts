import { QueueFullError } from '../errors.js';
import { QueueRecord } from '../record.js';
import { encode } from '../redis/encode.js';
import type { Envelope } from '../redis/envelope.js';
import { RELAY_AFTER_MS, RELAY_QUEUE } from '../redis/keys.js';
import type { Producer } from './producer.js';

const AT_ONCE = 200;

/** `identity` tells the message from a later one with the same id. */
type Target = [queue: string, id: string, identity: string];
/** A flow's messages by their depth below the one that is canceled. */
export type Levels = Target[][];

/**
 * Cancels a message and whatever descends from it in its flow. Resolves to whether anything was canceled.
 * A canceled parent no longer names its children, so the whole tree is first stored in the relay queue, like a flow
 * that is being created. If the caller dies halfway, a server cancels the rest.
 */
export async function cancelCascading(producer: Producer, queue: string, id: string): Promise<boolean> {
  const levels = await readLevels(producer, queue, id);
  if (levels.length < 2) return producer.cancel(queue, id);
  const options = { delay: RELAY_AFTER_MS, headers: { cascade: '1' } };
  const relayed = encode(new QueueRecord(levels, options), Infinity);
  await producer.push(RELAY_QUEUE, { messages: [relayed] }).catch((error: unknown) => {
    // Canceling is a way to make room, so it has to work in a Redis that has none.
    if (!(error instanceof QueueFullError)) throw error;
  });
  const anyCanceled = await cancelLevels(producer, levels);
  // If this fails, the relay finds nothing left to do.
  await producer.cancelDelayed(RELAY_QUEUE, relayed.id).catch(() => undefined);
  return anyCanceled;
}

/** A parent goes before its children, or the loss of a child would release it. It can be repeated. */
export async function cancelLevels(producer: Producer, levels: Levels): Promise<boolean> {
  let anyCanceled = false;
  for (const level of levels) {
    await forEach(level, async ([queue, id, identity]) => {
      const envelope = (await producer.jobs.read(queue, id))?.envelope;
      if (envelope && identityOf(envelope) === identity && (await producer.cancel(queue, id)))
        anyCanceled = true;
    });
  }
  return anyCanceled;
}

async function readLevels(producer: Producer, rootQueue: string, rootId: string): Promise<Levels> {
  const levels: Levels = [];
  let named: [queue: string, id: string, parentId?: string][] = [[rootQueue, rootId]];
  while (named.length > 0) {
    const [level, children]: [Target[], typeof named] = [[], []];
    await forEach(named, async ([queue, id, parentId]) => {
      const envelope = (await producer.jobs.read(queue, id))?.envelope;
      // A child that has ended may have left its id to a message of another flow.
      if (!envelope || (parentId !== undefined && envelope.extras?.parent?.id !== parentId)) return;
      level.push([queue, id, identityOf(envelope)]);
      for (const [childQueue, ids] of envelope.extras?.children ?? [])
        for (const child of ids) children.push([childQueue, child, envelope.id]);
    });
    levels.push(level);
    named = children;
  }
  return levels;
}

function identityOf({ enqueuedAt, extras }: Envelope): string {
  return `${enqueuedAt} ${extras?.parent?.token ?? ''}`;
}

async function forEach<Item>(items: Item[], act: (item: Item) => Promise<void>): Promise<void> {
  for (let first = 0; first < items.length; first += AT_ONCE)
    await Promise.all(items.slice(first, first + AT_ONCE).map(act));
}
