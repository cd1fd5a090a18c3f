import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { EventLog } from '#payments';
import { type BackgroundTask, BackgroundTasks, Database } from '#platform';
import { RedisQueueClient } from '#queue';
import type { Endpoint } from '../storage/entities.js';
import { DeliveryScheduler, NEW_EVENTS, type NextRun, RUNS_CHANNEL } from './delivery-scheduler.js';
import { EventFeed } from './event-feed.js';
import { WebhookSender } from './webhook-sender.js';

/** A look waits this long, so that it serves many commits and leaves the CPU to the calls. */
const DELAY_MS = 5;
/** The pause after a look that found a run in this process for every endpoint. An idle run stays longer. */
const PAUSE_MS = 250;
const RETRY_MS = 1000;
/** Another replica may have died between a commit and its announcement. */
const POLL_MS = 2000;

const SELECT_ENDPOINTS = `SELECT seq, next_run, event_cursor < (SELECT position FROM event_log_head) AS isBehind
  FROM outbound_endpoints WHERE status <> 'deleted'`;

/** When the event log has grown, wakes the runs under way and asks for a run for every other endpoint. */
@Injectable()
export class EventWatcher implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly task: BackgroundTask;
  /** The endpoints whose first page is to be read after the commit, while their runs start. */
  private readonly resumed: Endpoint[] = [];
  private isClosing = false;
  private hasAppended = false;
  private subscription?: Promise<(() => void) | void>;

  constructor(
    private readonly log: EventLog,
    private readonly sender: WebhookSender,
    private readonly feed: EventFeed,
    private readonly scheduler: DeliveryScheduler,
    private readonly database: Database,
    private readonly queue: RedisQueueClient,
    tasks: BackgroundTasks,
  ) {
    this.task = tasks.add('start deliveries to endpoints', () => this.look(), {
      everyMs: POLL_MS,
      delayMs: DELAY_MS,
    });
  }

  onApplicationBootstrap(): void {
    this.log.beforeAppend(() => this.resumeIdleEndpoints());
    this.log.onAppend(() => this.onAppend());
    this.subscribe();
  }

  onModuleDestroy(): void {
    this.isClosing = true;
    void this.subscription?.then((stop) => stop?.());
  }

  private subscribe(): void {
    if (this.isClosing) return;
    const onText = (text: string): void => {
      if (text === NEW_EVENTS) this.wakeRuns();
      else this.sender.runs.get(Number(text))?.wake('change');
    };
    this.subscription = this.queue
      .watch(RUNS_CHANNEL, onText, () => this.wakeRuns())
      .catch(() => void setTimeout(() => this.subscribe(), RETRY_MS).unref());
  }

  private wakeRuns(): void {
    this.feed.expectRuns(this.sender.runs.size);
    for (const run of this.sender.runs.values()) run.wake('events');
  }

  /**
   * Starting a run takes longer than a commit, so the two overlap. What is known of the endpoints may be out of
   * date, and the request may fail: this only saves time, and the next look makes up for it.
   */
  private resumeIdleEndpoints(): void {
    for (const endpoint of this.sender.takeIdleEndpoints()) {
      this.scheduler.request(endpoint).catch(() => undefined);
      this.resumed.push(endpoint);
    }
  }

  private onAppend(): void {
    this.wakeRuns();
    this.hasAppended = true;
    if (this.resumed.length > 0) this.feed.readAhead(this.resumed.splice(0)).catch(() => undefined);
    void this.task.wake();
  }

  private async look(): Promise<void> {
    const isPoll = !this.hasAppended;
    this.hasAppended = false;
    if (isPoll) this.wakeRuns();
    const endpoints = await this.database.query<(NextRun & { isBehind: unknown })[]>(SELECT_ENDPOINTS);
    const others = endpoints.filter(({ seq }) => !this.sender.runs.has(seq));
    const behind = others.filter(({ isBehind }) => Number(isBehind));
    if (behind.length > 0) {
      await Promise.all([
        ...behind.map((endpoint) => this.scheduler.request(endpoint)),
        this.queue.notify(RUNS_CHANNEL, NEW_EVENTS),
      ]);
    }
    if (!isPoll && others.length === 0) await sleep(PAUSE_MS, undefined, { ref: false });
  }
}
