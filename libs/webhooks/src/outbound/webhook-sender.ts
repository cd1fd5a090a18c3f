import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable, type OnModuleDestroy } from '@nestjs/common';
import { EventLog } from '#payments';
import { type BackgroundTask, BackgroundTasks, type PassResult, RedisQueueClient } from '#platform';
import { WebhookStore } from '../inbound/webhook-store.js';
import type { Endpoint } from '../storage/entities.js';
import { EndpointLeases } from './endpoint-leases.js';
import { EndpointWorker } from './endpoint-worker.js';
import { announce, OUTBOUND_CHANNEL } from './outbound-channel.js';
import { WorkerTools } from './worker-tools.js';

const LOOK_EVERY_MS = 500;
/** Leases are not renewed during a shutdown, so the wait for calls in flight must end before they lapse. */
const SHUTDOWN_WAIT_MS = 4000;

/** Runs a worker for each endpoint whose lease this process holds, and wakes it when there is work. */
@Injectable()
export class WebhookSender implements OnModuleDestroy {
  private readonly workers = new Map<number, EndpointWorker>();
  private readonly looking: BackgroundTask;
  private readonly listening: BackgroundTask;
  private stopListening?: () => void;
  private othersHaveEndpoints = false;
  private failure?: Error;

  constructor(
    private readonly leases: EndpointLeases,
    private readonly tools: WorkerTools,
    private readonly queue: RedisQueueClient,
    tasks: BackgroundTasks,
    log: EventLog,
    store: WebhookStore,
  ) {
    this.looking = tasks.add('deliver to endpoints', () => this.look(), { everyMs: LOOK_EVERY_MS });
    this.listening = tasks.add('listen for changes of endpoints', () => this.listen());
    log.onAppend(() => this.onGrown('events'));
    store.onAppend(() => this.onGrown('webhooks'));
  }

  async onModuleDestroy(): Promise<void> {
    await Promise.all([this.looking.stop(), this.listening.stop()]);
    this.stopListening?.();
    const timeLimit = sleep(SHUTDOWN_WAIT_MS, undefined, { ref: false });
    await Promise.all([...this.workers.values()].map((worker) => worker.stop(timeLimit)));
  }

  private async listen(): Promise<void> {
    this.stopListening ??= await this.queue.watch(OUTBOUND_CHANNEL, (news) =>
      news === 'events' || news === 'webhooks' ? this.wakeWorkers(news) : void this.looking.wake(),
    );
  }

  private onGrown(feed: 'events' | 'webhooks'): void {
    this.wakeWorkers(feed);
    if (this.othersHaveEndpoints) announce(this.queue, feed);
  }

  private wakeWorkers(feed: 'events' | 'webhooks'): void {
    for (const worker of this.workers.values()) worker.read(this.tools.feeds[feed]);
  }

  /** It counts as blocked while any endpoint has work, whoever serves it, so that `settle()` waits for deliveries. */
  private async look(): Promise<PassResult> {
    const endpoints = await this.leases.takeAndRead();
    const own = new Map(
      endpoints.filter(({ served_by }) => served_by === this.leases.holder).map((each) => [each.seq, each]),
    );
    this.tools.feeds.isShared = own.size > 1;
    this.othersHaveEndpoints = own.size < endpoints.length;
    for (const [seq, worker] of this.workers) if (!own.has(seq) || worker.shouldHandOver) void worker.stop();
    for (const endpoint of own.values()) {
      const worker = this.workers.get(endpoint.seq) ?? this.startWorker(endpoint);
      if (endpoint.hasWork || endpoint.revision !== worker.endpoint.revision) worker.refresh();
    }

    // A worker that has failed was replaced above. Its error is thrown here, so that the status shows one that lasts.
    const { failure } = this;
    this.failure = undefined;
    if (failure) throw failure;
    return endpoints.some(({ hasWork }) => hasWork) ? 'blocked' : 'done';
  }

  private startWorker(endpoint: Endpoint): EndpointWorker {
    const worker = new EndpointWorker(endpoint, this.tools, async (failure) => {
      this.failure ??= failure;
      // If MySQL is away, the lease lapses by itself.
      if (!failure) await this.leases.release(endpoint.seq).catch(() => undefined);
      this.workers.delete(endpoint.seq);
      if (!failure) announce(this.queue, 'endpoints');
    });
    this.workers.set(endpoint.seq, worker);
    return worker;
  }
}
