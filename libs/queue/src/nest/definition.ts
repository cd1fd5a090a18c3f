import { trackedQueues } from '../engine/tracked-queues.js';
import type { QueueRecord } from '../record.js';
import { checkQueueName } from '../redis/keys.js';

/** A queue's name, together with the types of its messages and of its listener's results. */
export class QueueDefinition<Data = unknown, Result = unknown> {
  /** Exists only for the compiler, which needs a member to infer the types from. */
  declare readonly types?: { data: Data; result: Result };

  constructor(readonly name: string) {
    checkQueueName(name);
  }

  toString(): string {
    return this.name;
  }
}

export type DataOf<Definition> = Definition extends QueueDefinition<infer Data> ? Data : never;
export type ResultOf<Definition> = Definition extends QueueDefinition<unknown, infer Result> ? Result : never;

/** A definition, or a bare name for an untyped queue. */
export type QueueName<Data = unknown, Result = unknown> = string | QueueDefinition<Data, Result>;
export type DataOrRecord<Data> = NoInfer<Data> | QueueRecord<NoInfer<Data>>;

/** With `track`, every message has a job that any process can follow, and finished jobs are kept for a while. */
export function defineQueue<Data = unknown, Result = unknown>(
  name: string,
  { track = false, ...others }: { track?: boolean } = {},
): QueueDefinition<Data, Result> {
  const [unknown] = Object.keys(others);
  if (unknown) throw new TypeError(`defineQueue has no option "${unknown}"; it takes track`);
  const definition = new QueueDefinition<Data, Result>(name);
  if (track) trackedQueues.add(name);
  return definition;
}

export function nameOf(queue: QueueName): string {
  return queue instanceof QueueDefinition ? queue.name : queue;
}
