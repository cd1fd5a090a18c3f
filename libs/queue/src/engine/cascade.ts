import type { Engine } from './engine.js';

const AT_ONCE = 200;

/**
 * Cancels a message and whatever descends from it in its flow. A parent goes before its children, or the loss of a
 * child would release it. Resolves to whether anything was canceled.
 */
export async function cancelCascading(
  engine: Engine,
  queue: string,
  id: string,
  parentId?: string,
): Promise<boolean> {
  const extras = (await engine.producer.jobs.read(queue, id))?.envelope?.extras;
  // A child that has ended may have left its id to a message of another flow.
  if (parentId !== undefined && extras?.parent?.id !== parentId) return false;
  let anyCanceled = await engine.producer.cancel(queue, id);
  for (const [childQueue, ids] of extras?.children ?? []) {
    for (let first = 0; first < ids.length; first += AT_ONCE) {
      const cancels = ids
        .slice(first, first + AT_ONCE)
        .map((child) => cancelCascading(engine, childQueue, child, id));
      anyCanceled = (await Promise.all(cancels)).includes(true) || anyCanceled;
    }
  }
  return anyCanceled;
}
