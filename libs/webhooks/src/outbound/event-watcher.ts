import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable, Logger, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { Not } from 'typeorm';
import { EventLog, EventReader } from '#payments';
import { Database } from '#platform';
import { DependencyDownError, QueueUnavailableError, RedisQueueClient } from '#queue';
import { Endpoint } from '../storage/entities.js';
import { DeliveryScheduler, NEW_EVENTS, RUNS_CHANNEL } from './delivery-scheduler.js';
import { WebhookSender } from './webhook-sender.js';

/** The pauses between two looks at the endpoints. A look that finds nobody to tell is followed by the long one. */
const SHORT_PAUSE_MS = 5;
const LONG_PAUSE_MS = 250;
const RETRY_MS = 1000;
const POLL_MS = 2000;

/** When this process has logged events, wakes the runs under way and asks for a run for every other endpoint. */
@Injectable()
export class EventWatcher implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly logger = new Logger('Outbound');
  private hasNews = false;
  private isLooking = false;
  private isClosing = false;
  private hasEndpoints = false;
  private lastHead?: string;
  private pollTimer?: NodeJS.Timeout;
  private subscription?: Promise<(() => void) | void>;

  constructor(
    private readonly log: EventLog,
    private readonly events: EventReader,
    private readonly sender: WebhookSender,
    private readonly scheduler: DeliveryScheduler,
    private readonly database: Database,
    private readonly queue: RedisQueueClient,
  ) {}

  onApplicationBootstrap(): void {
    this.log.onAppend(() => this.onAppend());
    this.subscribe();
    this.onAppend();
    this.pollTimer = setInterval(() => void this.poll(), POLL_MS).unref();
  }

  onModuleDestroy(): void {
    this.isClosing = true;
    clearInterval(this.pollTimer);
    void this.subscription?.then((stop) => stop?.());
  }

  /** Another replica may have died between a commit and its announcement. */
  private async poll(): Promise<void> {
    if (!this.hasEndpoints) return;
    const head = await this.events.head().catch(() => this.lastHead);
    if (head !== this.lastHead) this.onAppend();
    this.lastHead = head;
  }

  private subscribe(): void {
    if (this.isClosing) return;
    const onText = (text: string): void => {
      this.hasEndpoints = true;
      if (text === NEW_EVENTS) this.wakeRuns();
      else this.sender.runs.get(Number(text))?.wake('change');
    };
    this.subscription = this.queue
      .watch(RUNS_CHANNEL, onText, () => this.wakeRuns())
      .catch(() => void setTimeout(() => this.subscribe(), RETRY_MS).unref());
  }

  private wakeRuns(): void {
    for (const run of this.sender.runs.values()) run.wake('events');
  }

  private onAppend(): void {
    this.wakeRuns();
    this.hasNews = true;
    if (!this.isLooking) void this.lookWhileNews();
  }

  private async lookWhileNews(): Promise<void> {
    this.isLooking = true;
    while (this.hasNews) {
      this.hasNews = false;
      let pause = RETRY_MS;
      try {
        pause = (await this.tellOtherEndpoints()) ? SHORT_PAUSE_MS : LONG_PAUSE_MS;
      } catch (error) {
        if (this.isClosing) return;
        this.hasNews = true;
        if (!(error instanceof DependencyDownError || error instanceof QueueUnavailableError)) {
          this.logger.error('The endpoints could not be told of new events', { error });
        }
      }
      await sleep(pause, undefined, { ref: false });
    }
    this.isLooking = false;
  }

  /** Resolves to whether any endpoint has no run in this process. */
  private async tellOtherEndpoints(): Promise<boolean> {
    const endpoints = await this.database.run((manager) =>
      manager.find(Endpoint, {
        select: { seq: true, next_run: true },
        where: { status: Not('deleted' as const) },
      }),
    );
    this.hasEndpoints = endpoints.length > 0;
    const others = endpoints.filter(({ seq }) => !this.sender.runs.has(seq));
    if (others.length === 0) return false;
    await Promise.all([
      ...others.map((endpoint) => this.scheduler.request(endpoint)),
      this.queue.notify(RUNS_CHANNEL, NEW_EVENTS),
    ]);
    return true;
  }
}
