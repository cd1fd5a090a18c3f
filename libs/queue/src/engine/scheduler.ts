import { Cron } from 'croner';
import { QueueRecord } from '../record.js';
import { readClock } from '../redis/controls.js';
import { newId } from '../redis/envelope.js';
import { checkQueueName, SCHEDULE_QUEUE, Shard } from '../redis/keys.js';
import type { RedisLink } from '../redis/link.js';
import { defineSchedule, removeSchedule, scheduleVersion } from '../redis/schedules.js';
import type { Delivery } from './delivery.js';
import type { Producer } from './producer.js';

/** `every` is in milliseconds. A cron expression has five fields, or six with seconds first; its zone defaults to UTC. */
export type Repeat = { every: number } | { cron: string; timezone?: string };

interface Definition {
  queue: string;
  name: string;
  repeat: Repeat;
  data: unknown;
}

/**
 * A schedule is one message that snoozes from each occurrence to the next, so it fires once however many
 * replicas run. Occurrences that pass while none runs collapse into one.
 */
export class Scheduler {
  constructor(
    private readonly link: RedisLink,
    private readonly producer: Producer,
  ) {}

  async schedule(queue: string, name: string, repeat: Repeat, data: unknown): Promise<void> {
    checkQueueName(queue);
    this.producer.check(new QueueRecord(data, { id: occurrenceId(name, Date.now()) }));
    const now = await readClock(this.link, new Shard(SCHEDULE_QUEUE));
    const first = nextOccurrence(repeat, now, now);
    if (!first) throw new RangeError(`The schedule "${name}" would never fire`);
    const definition: Definition = { queue, name, repeat, data };
    const [version, replaced] = await defineSchedule(
      this.link,
      keyOf(queue, name),
      newId(),
      JSON.stringify(definition),
    );
    await this.producer.enqueue(SCHEDULE_QUEUE, new QueueRecord(definition, { id: version, delay: first }));
    if (replaced) await this.producer.cancel(SCHEDULE_QUEUE, replaced);
  }

  async unschedule(queue: string, name: string): Promise<boolean> {
    const version = await scheduleVersion(this.link, keyOf(queue, name));
    if (version === undefined) return false;
    await removeSchedule(this.link, keyOf(queue, name));
    await this.producer.cancel(SCHEDULE_QUEUE, version);
    return true;
  }

  /** The listener of the schedule queue. */
  async fire(delivery: Delivery): Promise<void> {
    const { queue, name, repeat, data } = delivery.data as Definition;
    if ((await scheduleVersion(this.link, keyOf(queue, name))) !== delivery.id) return;
    await this.producer.enqueue(queue, new QueueRecord(data, { id: occurrenceId(name, delivery.dueAt) }));
    const next = nextOccurrence(repeat, delivery.dueAt, delivery.claimedAt);
    if (next) delivery.snooze(next);
  }
}

function keyOf(queue: string, name: string): string {
  return JSON.stringify([queue, name]);
}

function occurrenceId(name: string, dueAt: number): string {
  return `${name}@${dueAt}`;
}

function nextOccurrence(repeat: Repeat, last: number, now: number): Date | null {
  if ('cron' in repeat === 'every' in repeat) throw new TypeError('A schedule takes either every or cron');
  if ('cron' in repeat)
    return new Cron(repeat.cron, { timezone: repeat.timezone ?? 'UTC' }).nextRun(new Date(now));
  const { every } = repeat;
  if (!Number.isSafeInteger(every) || every < 1)
    throw new RangeError('every must be a whole number of milliseconds');
  return new Date(last + every * (Math.floor((now - last) / every) + 1));
}
