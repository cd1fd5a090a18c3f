import { Injectable } from '@nestjs/common';
import { Database } from '#platform';
import { QueueRecord, QueueUnavailableError, RedisQueueClient } from '#queue';
import { DELIVERY_RUNS_QUEUE, type DeliveryRunRequest } from '#topology';
import { Endpoint } from '../storage/entities.js';

/** Reaches the runs that are under way. The text is an endpoint's number, or `NEW_EVENTS`. */
export const RUNS_CHANNEL = 'outbound-runs';
export const NEW_EVENTS = 'events';

const TIMER_GRAIN_MS = 250;

export type NextRun = Pick<Endpoint, 'seq' | 'next_run'>;

/** Asks for delivery runs. Their order key lets only one run serve an endpoint at a time, over all replicas. */
@Injectable()
export class DeliveryScheduler {
  constructor(
    private readonly queue: RedisQueueClient,
    private readonly database: Database,
  ) {}

  /**
   * `next_run` must have been read after the work was committed. A run raises that number before it looks for
   * work, so all requests until then can collapse into one message and none is missed.
   */
  async request(endpoint: NextRun): Promise<void> {
    await this.enqueue({ endpoint: endpoint.seq, turn: Number(endpoint.next_run) }, runId(endpoint));
  }

  async requestAt(endpoint: number, time: number): Promise<void> {
    const at = Math.ceil(time / TIMER_GRAIN_MS) * TIMER_GRAIN_MS;
    await this.enqueue({ endpoint }, `${endpoint}@${at}`, new Date(at));
  }

  /** For after a commit that changed an endpoint or its deliveries. If Redis is away, the next sweep stands in. */
  async announceChange(id: string): Promise<void> {
    const [endpoint] = await this.database.run((manager) =>
      manager.find(Endpoint, { select: { seq: true, next_run: true }, where: { id } }),
    );
    if (!endpoint) return;
    try {
      await Promise.all([this.request(endpoint), this.queue.notify(RUNS_CHANNEL, String(endpoint.seq))]);
    } catch (error) {
      if (!(error instanceof QueueUnavailableError)) throw error;
    }
  }

  async isDeadLetter(endpoint: NextRun): Promise<boolean> {
    return (await this.queue.lookup(DELIVERY_RUNS_QUEUE, runId(endpoint)))?.state === 'dead';
  }

  private enqueue(request: DeliveryRunRequest, id: string, delay?: Date): Promise<unknown> {
    const record = new QueueRecord(request, { id, delay, orderKey: String(request.endpoint) });
    return this.queue.enqueue(DELIVERY_RUNS_QUEUE, record);
  }
}

function runId({ seq, next_run }: NextRun): string {
  return `${seq}#${next_run}`;
}
