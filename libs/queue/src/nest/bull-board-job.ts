import type { JobState, JobStatus, QueueJob, QueueJobJson } from '@bull-board/api/dist/types.js';
import type { ListedMessage, ListedState } from '../engine/message-lister.js';
import type { RedisQueueClient } from './client.js';

export const STATE_OF_STATUS: Partial<Record<JobStatus, ListedState>> = {
  active: 'active',
  waiting: 'waiting',
  delayed: 'delayed',
  completed: 'done',
  failed: 'dead',
};

const EMPTY: QueueJobJson = {
  name: '',
  progress: 0,
  attemptsMade: 0,
  timestamp: 0,
  failedReason: '',
  stacktrace: [],
  data: null,
  returnvalue: null,
  opts: {},
};

/** One message, as Bull Board shows it and acts on it. */
export class BoardJob implements QueueJob {
  readonly opts: { delay?: number };

  private constructor(
    private readonly client: RedisQueueClient,
    private readonly queue: string,
    private readonly status: JobState,
    private readonly json: QueueJobJson & { id: string },
  ) {
    this.opts = { delay: json.delay };
  }

  static async load(client: RedisQueueClient, queue: string, message: ListedMessage): Promise<BoardJob> {
    const { id, state, enqueuedAt, dueAt, attempts, priority, group, error } = message;
    const job = state === 'waiting' || state === 'delayed' ? null : await client.job(queue, id);
    const delay = state === 'delayed' && dueAt ? dueAt - enqueuedAt : undefined;
    return new BoardJob(client, queue, statusOf(state), {
      ...EMPTY,
      id,
      name: queue,
      data: payloadOf(message),
      timestamp: enqueuedAt,
      delay,
      processedOn: job?.startedAt,
      finishedOn: job?.finishedAt ?? (message as { failedAt?: number }).failedAt,
      returnvalue: job?.result ?? null,
      progress: job?.progress ?? 0,
      attemptsMade: state === 'done' ? (job?.attempts ?? attempts) : attempts,
      failedReason: error?.message ?? '',
      stacktrace: error ? [error.stack ?? `${error.name}: ${error.message}`] : [],
      opts: { delay, priority, group: group ? { id: group } : undefined },
    });
  }

  static added(client: RedisQueueClient, queue: string, id: string, data: unknown, delay?: number): BoardJob {
    const json = { ...EMPTY, id, name: queue, data, delay, timestamp: Date.now() };
    return new BoardJob(client, queue, delay ? 'delayed' : 'waiting', json);
  }

  toJSON(): QueueJobJson {
    return this.json;
  }

  async getState(): Promise<JobState> {
    return this.status;
  }

  async promote(): Promise<void> {
    check(
      await this.client.inspector.promote(this.queue, this.json.id),
      'is not delayed, or waits for its children',
    );
  }

  async retry(): Promise<void> {
    await this.client.inspector.replay(this.queue, { ids: [this.json.id] });
  }

  async remove(): Promise<void> {
    if (this.status === 'failed') await this.client.inspector.discard(this.queue, { ids: [this.json.id] });
    else if (this.status === 'completed')
      check(false, 'is finished, and such jobs are removed only by Clean');
    else check(await this.client.cancel(this.queue, this.json.id), 'has already ended');
  }

  /** Without this method, the board would say that it had saved the edit. */
  async updateData(): Promise<void> {
    check(false, 'cannot be edited');
  }
}

function statusOf(state: ListedState): JobStatus {
  return (Object.keys(STATE_OF_STATUS) as JobStatus[]).find((status) => STATE_OF_STATUS[status] === state)!;
}

export function check(isDone: boolean, fault: string): void {
  if (!isDone) throw Object.assign(new Error(`The message ${fault}`), { statusCode: 409 });
}

function payloadOf({ preview, previewCut, bytes }: ListedMessage): unknown {
  if (previewCut) return { bytes, preview };
  try {
    return JSON.parse(preview);
  } catch {
    return preview;
  }
}
