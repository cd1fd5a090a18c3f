import { BaseAdapter } from '@bull-board/api/dist/queueAdapters/base.js';
import type {
  AppJobScheduler,
  JobCleanStatus,
  JobCounts,
  JobStatus,
  QueueAdapterOptions,
  QueueJob,
  QueueJobOptions,
  QueueWorker,
  Status,
} from '@bull-board/api/dist/types.js';
import type { FactoryProvider } from '@nestjs/common';
import { formatAsOf } from './engine/dead-letter-browser.js';
import type { QueueInspector } from './engine/inspector.js';
import type { ListedMessage, ListedState } from './engine/message-lister.js';
import { BoardJob, check, STATE_OF_STATUS } from './nest/bull-board-job.js';
import { RedisQueueClient } from './nest/client.js';
import { nameOf, type QueueName } from './nest/definition.js';
import { Queue } from './nest/queue.js';
import { QueueRecord, type RecordOptions } from './record.js';

const PAGE = 1000;
/** Redis has no index of messages by id, so the page of one is found by looking through this many of a state. */
const SEARCH_DEPTH = 10_000;
const STATUSES = Object.keys(STATE_OF_STATUS) as JobStatus[];

type BoardOptions = Partial<QueueAdapterOptions>;

/** Shows one queue in Bull Board. */
export class PaybeltAdapter extends BaseAdapter {
  private readonly client: RedisQueueClient;
  private readonly queue: string;

  constructor(client: RedisQueueClient, queue: QueueName, options?: BoardOptions);
  /** As `@bull-board/nestjs` calls it. */
  constructor(queue: Queue, options?: BoardOptions);
  constructor(first: RedisQueueClient | Queue, second?: QueueName | BoardOptions, third?: BoardOptions) {
    const [{ client, name }, options] =
      first instanceof Queue
        ? [first, second as BoardOptions]
        : [first.queue(nameOf(second as QueueName)), third];
    // The board asks a queue of the type "bullmq" for BullMQ's own objects.
    super('bull', { ...options, allowCompletedRetries: false });
    this.client = client;
    this.queue = name;
  }

  /** `BullBoardModule.forFeature({ name })` looks for a queue under the token of `@nestjs/bullmq`, which these provide. */
  static providers(...queues: QueueName[]): FactoryProvider[] {
    return queues.map(nameOf).map((name) => ({
      provide: `BullQueue_${name}`,
      inject: [RedisQueueClient],
      useFactory: (client: RedisQueueClient) => client.queue(name),
    }));
  }

  private get inspector(): QueueInspector {
    return this.client.inspector;
  }

  getName(): string {
    return this.prefix + this.queue;
  }

  getStatuses(): Status[] {
    return ['latest', ...STATUSES];
  }

  getJobStatuses(): JobStatus[] {
    return STATUSES;
  }

  async getJobCounts(): Promise<JobCounts> {
    const { active, waiting, delayed, done, dead } = await this.inspector.stats(this.queue);
    return { active, waiting, delayed, completed: done, failed: dead };
  }

  async getJobs(statuses: JobStatus[], start = 0, end = PAGE - 1): Promise<QueueJob[]> {
    const jobs: Promise<QueueJob>[] = [];
    for (const state of statuses.flatMap((status) => STATE_OF_STATUS[status] ?? [])) {
      let position = 0;
      for await (const message of this.messages(state, end + 1))
        if (position++ >= start) jobs.push(BoardJob.load(this.client, this.queue, message));
    }
    return Promise.all(jobs);
  }

  async getJob(id: string): Promise<QueueJob | undefined> {
    const job = await this.client.job(this.queue, id);
    // A parent is listed among the delayed messages until its children are done.
    const known = job?.state === 'waiting-children' ? 'delayed' : job?.state;
    for (const state of Object.values(STATE_OF_STATUS).filter((each) => !known || each === known)) {
      for await (const message of this.messages(state, SEARCH_DEPTH))
        if (message.id === id) return BoardJob.load(this.client, this.queue, message);
    }
    return undefined;
  }

  async addJob(_name: string, data: unknown, options: QueueJobOptions = {}): Promise<QueueJob> {
    const { jobId, ...others } = options as RecordOptions & { jobId?: string };
    const { id, duplicate } = await this.client.enqueue(
      this.queue,
      new QueueRecord(data, { id: jobId, ...others }),
    );
    check(!duplicate, `was not added, as the queue still knows the id "${id}"`);
    return BoardJob.added(this.client, this.queue, id, data, options.delay);
  }

  async isPaused(): Promise<boolean> {
    return (await this.inspector.stats(this.queue)).paused;
  }

  pause(): Promise<void> {
    return this.inspector.pause(this.queue);
  }

  resume(): Promise<void> {
    return this.inspector.resume(this.queue);
  }

  /** Spares what has come, or has ended, in the last `graceMs`, which the operator may not have seen. */
  async clean(status: JobCleanStatus, graceMs: number): Promise<void> {
    const state = STATE_OF_STATUS[status === 'wait' ? 'waiting' : status];
    if (!state || state === 'active') unsupported(`Cleaning ${status} messages`);
    const [{ readAt, deadAsOf }, now] = await Promise.all([
      this.inspector.stats(this.queue),
      this.client.now(this.queue),
    ]);
    await this.inspector.purge(this.queue, {
      states: [state],
      enqueuedUpTo: (state === 'done' ? now : readAt) - graceMs,
      deadAsOf: formatAsOf(deadAsOf.split('.').map(() => now - graceMs)),
    });
  }

  async empty(): Promise<void> {
    await this.inspector.purge(this.queue, { states: ['waiting'] });
  }

  async obliterate(): Promise<void> {
    await this.inspector.purge(this.queue, { states: ['waiting', 'delayed', 'done', 'dead'] });
  }

  async promoteAll(): Promise<void> {
    const ids: string[] = [];
    for await (const { id } of this.messages('delayed', Infinity)) ids.push(id);
    for (let first = 0; first < ids.length; first += PAGE)
      await Promise.all(ids.slice(first, first + PAGE).map((id) => this.inspector.promote(this.queue, id)));
  }

  async getJobSchedulers(): Promise<Omit<AppJobScheduler, 'queueName'>[]> {
    const schedules = (await this.inspector.schedules()).filter(({ queue }) => queue === this.queue);
    return schedules.map(({ name, repeat, data, options, runs, nextAt }) => ({
      id: name,
      name,
      ...('cron' in repeat ? { pattern: repeat.cron, tz: repeat.timezone } : { every: repeat.every }),
      limit: repeat.limit,
      startDate: repeat.startDate,
      endDate: repeat.endDate,
      next: nextAt ?? undefined,
      iterationCount: runs,
      template: { data, opts: { ...options } },
    }));
  }

  async getJobSchedulersCount(): Promise<number> {
    return (await this.getJobSchedulers()).length;
  }

  removeJobScheduler(name: string): Promise<boolean> {
    return this.client.unschedule(this.queue, name);
  }

  override async getWorkers(): Promise<QueueWorker[]> {
    const { consumers } = await this.inspector.stats(this.queue);
    return consumers.map(({ id }) => ({ id, name: id, addr: '', age: 0 }));
  }

  getRedisInfo(): Promise<string> {
    return this.client.unwrap<{ info(): Promise<string> }>().info();
  }

  async getJobLogs(): Promise<string[]> {
    return [];
  }

  async getGlobalConcurrency(): Promise<null> {
    return null;
  }

  async setGlobalConcurrency(): Promise<never> {
    unsupported("Changing a listener's globalConcurrency");
  }

  async getMetrics(): Promise<never> {
    unsupported('Keeping metrics over time');
  }

  async updateJobScheduler(): Promise<never> {
    unsupported('Editing a schedule');
  }

  async runJobSchedulerNow(): Promise<never> {
    unsupported('Running a schedule out of turn');
  }

  private async *messages(state: ListedState, most: number): AsyncGenerator<ListedMessage> {
    for (let [cursor, left]: [string | null, number] = ['', most]; cursor !== null && left > 0;) {
      const page = await this.inspector.list(this.queue, {
        state,
        cursor: cursor || null,
        limit: Math.min(left, PAGE),
      });
      yield* page.messages;
      [cursor, left] = [page.nextCursor, left - page.messages.length];
    }
  }
}

function unsupported(action: string): never {
  throw Object.assign(new Error(`${action} is not possible in a Paybelt queue`), { statusCode: 400 });
}
