import { asRecord, QueueRecord, type RecordOptions } from '../record.js';
import { checkQueueName } from '../redis/keys.js';
import { checkRepeat, firstOccurrence, type Repeat, type StoredRepeat } from './scheduler-times.js';

/** The schedule itself says when its messages run, and names them. */
const OPTIONS_NOT_FOR_SCHEDULES = ['id', 'fingerprint', 'delay', 'debounce'];

/** A schedule in a listener's options. `data` is a payload or a `QueueRecord`, and defaults to `{}`. */
export type DeclaredSchedule = Repeat & { name?: string; data?: unknown };

export interface Definition {
  queue: string;
  name: string;
  repeat: StoredRepeat;
  /** Base64 text if `binary`. */
  data: unknown;
  binary?: boolean;
  options?: RecordOptions;
  /** It comes from a listener's options, and goes when they no longer name it. */
  declared?: true;
}

export function defineDeclared(queue: string, schedules: DeclaredSchedule[]): Definition[] {
  const definitions = schedules.map(({ name = 'default', data = {}, ...repeat }): Definition => ({
    ...define(queue, name, repeat, asRecord(data)),
    declared: true,
  }));
  if (new Set(definitions.map(({ name }) => name)).size < definitions.length) {
    throw new TypeError('each of its schedules needs a name of its own');
  }
  return definitions;
}

export function define(
  queue: string,
  name: string,
  repeat: Repeat,
  { data, options }: QueueRecord,
): Definition {
  checkQueueName(queue);
  const given = Object.entries(options).filter(([, value]) => value != null);
  const unfit = given.find(([option]) => OPTIONS_NOT_FOR_SCHEDULES.includes(option));
  if (unfit) throw new TypeError(`The message of a schedule takes no ${unfit[0]}`);
  const checked = checkRepeat(repeat);
  if (firstOccurrence(checked, Date.now()) === null)
    throw new RangeError(`The schedule "${name}" would never fire`);
  return {
    queue,
    name,
    repeat: checked,
    ...(data instanceof Uint8Array ? { data: Buffer.from(data).toString('base64'), binary: true } : { data }),
    ...(given.length > 0 && { options }),
  };
}

export function dataOf({ data, binary }: Definition): unknown {
  return binary ? Buffer.from(data as string, 'base64') : data;
}

export function occurrence(definition: Definition, dueAt: number): QueueRecord {
  return new QueueRecord(dataOf(definition), { ...definition.options, id: `${definition.name}@${dueAt}` });
}

export function fieldOf(queue: string, name: string): string {
  return JSON.stringify([queue, name]);
}
