import { Logger } from '@nestjs/common';
import type { BackgroundTask, PassResult } from '#platform';
import { allowedRate, isPaused } from '../endpoints/throttle.js';
import type { Endpoint } from '../storage/entities.js';
import { CallQueue, type Outgoing } from './call-queue.js';
import type { CursorColumn, Feed, Message } from './feed.js';
import { PAGE_SIZE } from './feeds.js';
import type { Attempted, Progress } from './progress-statements.js';
import { UnsavedDeliveries } from './unsaved-deliveries.js';
import type { WorkerTools } from './worker-tools.js';

const SAVE_AFTER_MS = 100;
/** So many outcomes are saved as soon as no call is in flight, without waiting for more. */
const WORTH_A_SAVE = 100;
const MAX_FETCHED = 1000;
/** After about this long an endpoint is offered to all processors again, so that endpoints spread over them. */
const TERM_MS = 300_000;
const TERM_WITHOUT_KEY_MS = 5000;

/**
 * Serves one endpoint: when woken, it reads a page of a feed, makes the calls, and saves the outcomes. The feed already
 * holds each message safely, so a call need not wait for its row. If the endpoint cannot keep up, messages get their rows
 * at once and wait in MySQL, from where they are fetched like retries.
 */
export class EndpointWorker {
  private readonly calls: CallQueue;
  private readonly reading: BackgroundTask;
  private readonly saving: BackgroundTask;
  private readonly unsaved = new UnsavedDeliveries();
  private readonly startedAt = performance.now();
  private termMs = TERM_MS * (0.5 + Math.random());
  /** How far each feed has been read, which may be ahead of the endpoint's row. */
  private readonly cursors = { event_cursor: 0, webhook_cursor: 0 };
  /** The feeds that may have more, in the order in which they get their turns. */
  private readonly unread = new Set<Feed>();
  private isWaitingForRoom = false;
  /** More rows are due than memory holds. `fetchSize` of them are in memory at a time. */
  private hasBacklog = false;
  private fetchSize = 0;
  private saveTimer?: NodeJS.Timeout;
  private failure?: Error;
  private stopped?: Promise<void>;
  private endWait?: () => void;

  constructor(
    /** The row as the last save has read it. */
    public endpoint: Endpoint,
    private readonly tools: WorkerTools,
    private readonly onStopped: (failure?: Error) => Promise<void>,
  ) {
    this.calls = new CallQueue(tools.caller, tools.settings.concurrency, (each, error) =>
      this.onFinished(each, error),
    );
    this.configureCalls();
    this.reading = tools.tasks.add(`read for ${endpoint.id}`, () => this.unlessFailed(() => this.readPage()));
    this.saving = tools.tasks.add(`save for ${endpoint.id}`, () =>
      this.unlessFailed(() => this.saveAndFetch()),
    );
  }

  get shouldHandOver(): boolean {
    return performance.now() - this.startedAt > this.termMs;
  }

  /** For when the feed may have grown. */
  read(feed: Feed): void {
    if (!feed.selectionOf(this.endpoint)) return;
    this.unread.add(feed);
    void this.reading.wake();
  }

  /** For when the endpoint may have been changed, or deliveries may have become due. */
  refresh(): void {
    for (const feed of this.tools.feeds.all) this.read(feed);
    void this.saving.wake();
  }

  /** Starts no further call, waits for those in flight until `timeLimit` resolves, and saves. */
  stop(timeLimit?: Promise<void>): Promise<void> {
    void timeLimit?.then(() => this.endWait?.());
    return (this.stopped ??= this.finish());
  }

  private async finish(): Promise<void> {
    this.calls.configure(undefined);
    // After a failure too, the next worker must not add its calls to those of this one.
    if (this.calls.inFlight > 0) await new Promise<void>((resolve) => (this.endWait = resolve));
    for (const task of [this.reading, this.saving]) await this.tools.tasks.remove(task);
    await this.unlessFailed(() => this.saveAndFetch());
    clearTimeout(this.saveTimer);
    await this.onStopped(this.failure);
  }

  /** After an error, memory and MySQL may disagree, so a new worker starts again from what MySQL holds. */
  private async unlessFailed(pass: () => Promise<PassResult>): Promise<PassResult | void> {
    if (!this.failure) return pass().catch((error: Error) => this.fail(error));
  }

  private fail(error: Error): void {
    this.failure ??= error;
    void this.stop();
  }

  private get sendsAtOnce(): boolean {
    return this.calls.canSend && !this.hasBacklog;
  }

  private get hasRoom(): boolean {
    return !this.unsaved.isFull && !(this.sendsAtOnce && this.calls.waiting.length >= PAGE_SIZE);
  }

  private async readPage(): Promise<PassResult> {
    const [[feed], { endpoint }] = [this.unread, this];
    this.isWaitingForRoom = feed && !this.hasRoom;
    if (!feed || this.isWaitingForRoom || this.stopped) return 'done';
    this.unread.delete(feed);
    if (!feed.selectionOf(endpoint)) return 'more';

    const column = feed.cursorColumn;
    const after = String(Math.max(this.cursors[column], Number(endpoint[column])));
    const { revision, messages, cursor, hasMore } = await this.tools.feeds.read(feed, endpoint, after);
    const isOutdated = revision !== endpoint.revision;
    if (hasMore || isOutdated) this.unread.add(feed);
    // A message must not go to where the endpoint pointed before a change that came first.
    if (isOutdated) await this.saving.wake();
    else if (cursor !== after && !this.stopped) this.addPage(column, cursor, messages);
    return 'more';
  }

  private addPage(column: CursorColumn, cursor: string, messages: Message[]): void {
    // An old secret may have expired, or the rate limit may have risen, since the last save.
    if (this.calls.canSend) this.configureCalls();
    const { sendsAtOnce } = this;
    const deliveries = messages.map(({ id, type, content }): Outgoing => ({
      event_id: id,
      event_type: type,
      content: sendsAtOnce ? content : undefined,
      failures: 0,
      row: 'none',
      started: false,
      outcome: undefined,
    }));
    this.cursors[column] = Number(cursor);
    this.unsaved.addPage(column, cursor, deliveries, sendsAtOnce);
    if (sendsAtOnce) this.calls.add(deliveries);
    this.saveSoon();
  }

  private onFinished(delivery: Outgoing, error?: Error): void {
    if (error) this.fail(error);
    else this.unsaved.addOutcome(delivery as Attempted);
    if (this.calls.inFlight === 0) this.endWait?.();
    if (this.isWaitingForRoom && this.calls.waiting.length < PAGE_SIZE) void this.reading.wake();
    // Half of what was fetched lasts while MySQL fetches more.
    const needsMore = this.hasBacklog && this.calls.waiting.length === this.fetchSize >> 1;
    const endsBurst = this.calls.inFlight === 0 && this.unsaved.outcomes >= WORTH_A_SAVE;
    if (needsMore || endsBurst) void this.saving.wake();
    else this.saveSoon();
  }

  private saveSoon(): void {
    this.saveTimer ??= setTimeout(() => void this.saving.wake(), SAVE_AFTER_MS).unref();
  }

  private async saveAndFetch(): Promise<PassResult> {
    const { store, settings, clock } = this.tools;
    clearTimeout(this.saveTimer);
    this.saveTimer = undefined;
    const progress = this.takeProgress();
    const usual = Math.max(2 * settings.concurrency, Math.min(3 * progress.attempted.length, MAX_FETCHED));
    this.fetchSize = Math.min(usual, Math.ceil(2 * allowedRate(this.endpoint, clock.now())));
    const room = Math.max(0, this.fetchSize - this.calls.waiting.length);
    // One row more than there is room for tells whether there is a backlog.
    const { endpoint, due } = await store.saveAndFetch(progress, [...this.unsaved.held], room + 1);
    this.adopt(endpoint, progress.cursors);
    this.hasBacklog = due.length > room;

    const deliveries = this.calls.canSend
      ? await store.withContents(this.endpoint.seq, due.slice(0, room))
      : [];
    for (const { event_id } of deliveries) this.unsaved.held.add(event_id);
    this.calls.add(deliveries);
    if (this.unsaved.hasPages || this.calls.slowDown) this.saveSoon();
    if (this.isWaitingForRoom) void this.reading.wake();
    const isStarved = this.calls.canSend && this.calls.waiting.length < this.fetchSize >> 1;
    return this.hasBacklog && isStarved ? 'more' : 'done';
  }

  private takeProgress(): Progress {
    const { calls, endpoint, unsaved } = this;
    const taken = unsaved.take(this.sendsAtOnce);
    // Deliveries that have not started leave memory once they have rows, and are fetched again in their turn.
    for (const { event_id } of calls.withdraw(({ row }) => !calls.canSend || row === 'new'))
      unsaved.held.delete(event_id);

    // A 410 or a request to slow down is saved now, and no call starts until the saved row has been read.
    if (!calls.canSend) calls.configure(undefined);
    calls.isGone = false;
    return { ...taken, endpoint, now: this.tools.clock.date(), slowDown: calls.takeSlowDown() };
  }

  private adopt(endpoint: Endpoint | undefined, saved: Progress['cursors']): void {
    const before = this.endpoint;
    // A cursor that went back means that MySQL has lost rows which this worker saved, so they must be made again.
    const wentBack = ({ cursorColumn: column }: Feed): boolean =>
      Number(endpoint![column]) < Number(saved.get(column) ?? before[column]);
    if (
      endpoint?.served_by !== before.served_by ||
      endpoint.status === 'deleted' ||
      this.tools.feeds.all.some(wentBack)
    ) {
      this.unsaved.dropPages();
      return void this.stop();
    }
    if (before.status === 'enabled' && endpoint.status === 'disabled') {
      const details = { endpoint_id: endpoint.id, reason: endpoint.disabled_reason };
      new Logger('Outbound').warn('Endpoint disabled', details);
    }
    this.endpoint = endpoint;
    this.configureCalls();
    if (endpoint.revision !== before.revision) for (const feed of this.tools.feeds.all) this.read(feed);
  }

  private configureCalls(): void {
    const [{ endpoint }, now] = [this, this.tools.clock.now()];
    const mayCall = endpoint.status === 'enabled' && !isPaused(endpoint, now) && !this.stopped;
    const target = mayCall ? this.tools.targets.of(endpoint, now) : undefined;
    // During a change of SECRETS_KEY, another processor may have the key that this one lacks.
    if (mayCall && !target) this.termMs = TERM_WITHOUT_KEY_MS;
    this.calls.configure(target, allowedRate(endpoint, now));
  }
}
