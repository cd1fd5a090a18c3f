import { isDeepStrictEqual } from 'node:util';
import { QueueUnavailableError, RedisRefusedError } from '../errors.js';
import { asRecord, QueueRecord, type RecordOptions } from '../record.js';
import { SCHEDULE_QUEUE } from '../redis/keys.js';
import type { RedisLink } from '../redis/link.js';
import { newId } from '../redis/message-id.js';
import { ScheduleStore } from '../redis/schedules.js';
import type { Delivery } from './delivery.js';
import type { Producer } from './producer.js';
import { dataOf, define, type Definition, fieldOf, occurrence } from './schedule-definition.js';
import { type OwnSchedule, ScheduleKeeper } from './schedule-keeper.js';
import {
  firstOccurrence,
  isWithinBounds,
  nextOccurrence,
  type Repeat,
  type StoredRepeat,
} from './scheduler-times.js';

export type { Repeat };

/** An occurrence that was due before the end is still enqueued this long after it. */
const GRACE_AFTER_END_MS = 5000;

export interface Schedule {
  queue: string;
  name: string;
  repeat: StoredRepeat;
  data: unknown;
  options: RecordOptions;
  /** How many occurrences have been enqueued. */
  runs: number;
  /** Milliseconds since 1970; null once the schedule has ended. */
  nextAt: number | null;
}

/**
 * A schedule is one message that snoozes from each occurrence to the next, so it fires once however many
 * replicas run. Occurrences that pass while none runs collapse into one, and an occurrence is skipped while
 * the one before it is unfinished.
 */
export class Scheduler {
  private readonly store: ScheduleStore;
  private readonly keeper = new ScheduleKeeper((own) => this.restore(own));
  private hasReachedRedis = false;

  constructor(
    private readonly link: RedisLink,
    private readonly producer: Producer,
  ) {
    this.store = new ScheduleStore(link);
    link.once('reconnected', () => (this.hasReachedRedis = true));
  }

  async schedule(queue: string, name: string, repeat: Repeat, dataOrRecord: unknown): Promise<void> {
    const definition = define(queue, name, repeat, asRecord(dataOrRecord));
    try {
      await this.save(definition);
    } catch (error) {
      // An application that starts while Redis is down must still boot.
      const isDown = error instanceof QueueUnavailableError && !(error.cause instanceof RedisRefusedError);
      if (this.hasReachedRedis || !isDown || !this.keeper.isOpen) throw error;
      this.keeper.keep({ definition });
      this.link.emit('trouble', new Error(`The schedule "${name}" will be stored once Redis can be reached`));
    }
  }

  /** Makes the declared schedules of these queues be exactly those given. */
  async declare(byQueue: Map<string, Definition[]>): Promise<void> {
    const wanted = [...byQueue.values()].flat();
    const fields = new Set(wanted.map(({ queue, name }) => fieldOf(queue, name)));
    const isOther = (field: string): boolean =>
      !fields.has(field) && byQueue.has((JSON.parse(field) as string[])[0]);
    for (const { text } of await this.store.readAll(isOther)) {
      const { queue, name, declared } = JSON.parse(text) as Definition;
      if (declared) await this.unschedule(queue, name);
    }
    await Promise.all(wanted.map((definition) => this.save(definition)));
  }

  async unschedule(queue: string, name: string): Promise<boolean> {
    await this.keeper.drop(fieldOf(queue, name));
    const stored = await this.store.read(fieldOf(queue, name));
    if (!stored) return false;
    await this.store.remove(fieldOf(queue, name));
    await this.producer.cancelDelayed(SCHEDULE_QUEUE, stored.version);
    return true;
  }

  close(): void {
    this.keeper.close();
  }

  async list(): Promise<Schedule[]> {
    return (await this.store.readAll()).map(({ text, progress: { runs, nextAt } }) => {
      const definition = JSON.parse(text) as Definition;
      const { queue, name, repeat, options = {} } = definition;
      return { queue, name, repeat, data: dataOf(definition), options, runs, nextAt };
    });
  }

  /** The listener of the schedule queue. It can be repeated after a crash at any step. */
  async fire(delivery: Delivery): Promise<void> {
    const definition = delivery.data as Definition;
    const { queue, name, repeat } = definition;
    const { dueAt, claimedAt } = delivery;
    const stored = await this.store.read(fieldOf(queue, name));
    if (stored?.version !== delivery.id) return;
    const progress = { ...stored.progress };
    const record = occurrence(definition, dueAt);
    const isDue =
      record.options.id !== progress.lastId &&
      isWithinBounds(repeat, Math.max(dueAt, claimedAt - GRACE_AFTER_END_MS), progress.runs);
    if (isDue && !(await this.isUnfinished(queue, progress.lastId))) {
      progress.lastId = (await this.producer.enqueue(queue, record)).id;
      progress.runs++;
    }
    const next = nextOccurrence(repeat, dueAt, claimedAt);
    progress.nextAt = next !== null && isWithinBounds(repeat, next, progress.runs) ? next : null;
    await this.store.saveProgress(fieldOf(queue, name), stored.version, progress);
    if (progress.nextAt !== null) delivery.snooze(new Date(progress.nextAt));
  }

  private async save(definition: Definition): Promise<void> {
    this.producer.check(occurrence(definition, Date.now()));
    const field = fieldOf(definition.queue, definition.name);
    const [now, stored] = await Promise.all([this.producer.now(SCHEDULE_QUEUE), this.store.read(field)]);
    this.hasReachedRedis = true;
    const first = firstOccurrence(definition.repeat, now);
    // An end in the past is no error, or the application would stop booting on that day.
    const nextAt = first !== null && isWithinBounds(definition.repeat, first, 0) ? first : null;
    const fresh = JSON.stringify(definition);
    // The order of a payload's keys is no change.
    const text =
      stored && isDeepStrictEqual(JSON.parse(stored.text), JSON.parse(fresh)) ? stored.text : fresh;
    const [version, replaced, epoch] = await this.store.define(field, newId(), text, nextAt);
    this.keeper.keep({ definition: JSON.parse(text) as Definition, stored: { text, epoch } });
    if (nextAt !== null) await this.enqueueTimer(definition, version, nextAt);
    if (replaced) await this.producer.cancelDelayed(SCHEDULE_QUEUE, replaced);
  }

  /** Stores again what Redis has lost. Resolves to false for a schedule that has ended, or that others changed or removed. */
  private async restore({ definition, stored: known }: OwnSchedule): Promise<boolean> {
    const { stored, epoch } = await this.store.readWithEpoch(fieldOf(definition.queue, definition.name));
    if (!known || (!stored && epoch !== known.epoch)) {
      await this.save(definition);
      return true;
    }
    if (stored?.text !== known.text || stored.progress.nextAt === null) return false;
    known.epoch = epoch;
    // In a Cluster, the message lies on another server than the definition.
    if (!(await this.producer.lookup(SCHEDULE_QUEUE, stored.version))) {
      await this.enqueueTimer(definition, stored.version, stored.progress.nextAt);
    }
    return true;
  }

  private async enqueueTimer(definition: Definition, version: string, dueAt: number): Promise<void> {
    await this.producer.enqueue(
      SCHEDULE_QUEUE,
      new QueueRecord(definition, { id: version, delay: new Date(dueAt) }),
    );
  }

  private async isUnfinished(queue: string, id: string | undefined): Promise<boolean> {
    return id !== undefined && (await this.producer.lookup(queue, id))?.state === 'waiting';
  }
}
