import { clearInterval, clearTimeout, setInterval, setTimeout } from 'node:timers';
import {
  asError,
  JobCanceledError,
  JobNotFoundError,
  QueueUnavailableError,
  RemoteError,
  WaitTimeoutError,
} from '../errors.js';
import { checkWhole } from '../record.js';
import type { FoundJob, JobOutcome } from '../redis/jobs.js';
import { decodeValue } from '../redis/values.js';
import type { JobReader } from './job-reader.js';
import type { Notifications } from './notifications.js';

/** Finds what nobody announces, such as the end of a delay or a crash, and what was announced during an outage. */
const POLL_EVERY_MS = 1000;
const SEPARATOR = '\x1f';

/**
 * What a consumer announces before a list of ids: that jobs have started or made progress, or that their attempts have
 * ended. Redis itself announces `done`, with a result or '' after each id.
 */
export type JobNews = 'running' | 'settled';

interface Follower {
  /** A follower that wants only the job's result has this. It is not told that the job is running. */
  takeResult?(result: unknown): void;
  /** Reads the job again. */
  check(): void;
  fail(error: Error): void;
}

interface Observer<Found> {
  /** Returns whether that was the last. */
  next(found: Found): boolean;
  takeResult?(result: unknown): void;
  fail(error: Error): void;
}

/** Follows jobs from any process. Redis is asked about each followed job that is announced without its result. */
export class JobWatcher {
  private readonly queues = new Map<string, Map<string, Follower[]>>();
  private readonly followers = new Set<Follower>();
  private timer?: NodeJS.Timeout;
  private isClosed = false;

  constructor(
    private readonly reader: JobReader,
    private readonly notifications: Notifications,
  ) {}

  channelOf(queue: string): string {
    return this.notifications.channelOf(notificationOf(queue));
  }

  /** If this fails, the followers' next poll finds the change. */
  announce(queue: string, news: JobNews, ids: string[]): void {
    if (ids.length === 0) return;
    this.notifications
      .notify(notificationOf(queue), news + SEPARATOR + ids.join(SEPARATOR))
      .catch(() => undefined);
  }

  /** Gives the job now and after each change, until it ends. Returns the function that stops. */
  watch(
    queue: string,
    id: string,
    onJob: (found: FoundJob, isLast: boolean) => void,
    fail: (error: Error) => void,
  ): () => void {
    const next = (found: FoundJob): boolean => {
      onJob(found, hasEnded(found.job));
      return hasEnded(found.job);
    };
    return this.follow(queue, id, () => this.reader.read(queue, id), { next, fail });
  }

  waitFor(queue: string, id: string, timeout?: number): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (timeout !== undefined) checkWhole('timeout', timeout, 1, 2 ** 31 - 1);
      const fail = (error: Error): void => {
        clearTimeout(timer);
        reject(error);
      };
      const takeResult = (result: unknown): void => {
        clearTimeout(timer);
        stop();
        resolve(result);
      };
      const next = (outcome: JobOutcome): boolean => {
        if (!hasEnded(outcome)) return false;
        if (outcome.state === 'done') takeResult(outcome.result);
        else
          fail(
            outcome.error
              ? new RemoteError(outcome.error)
              : new JobCanceledError(`The job "${id}" was canceled`),
          );
        return true;
      };
      const giveUp = (): void => {
        stop();
        reject(new WaitTimeoutError(`The job "${id}" of "${queue}" did not end within ${timeout} ms`));
      };
      const timer = timeout === undefined ? undefined : setTimeout(giveUp, timeout);
      const stop = this.follow(queue, id, () => this.reader.outcome(queue, id), { next, takeResult, fail });
    });
  }

  close(): void {
    this.isClosed = true;
    for (const follower of this.followers) follower.fail(closedError());
  }

  private follow<Found>(
    queue: string,
    id: string,
    read: () => Promise<Found | null | undefined>,
    observer: Observer<Found>,
  ): () => void {
    let [isReading, isStale] = [false, false];
    const stop = (): void => this.remove(queue, String(id), follower);
    const fail = (error: Error): void => {
      stop();
      observer.fail(error);
    };
    const check = async (): Promise<void> => {
      isStale = true;
      if (isReading) return;
      for (isReading = true; isStale && this.followers.has(follower);) {
        isStale = false;
        try {
          const found = await read();
          if (!found) fail(new JobNotFoundError(queue, id));
          else if (observer.next(found)) stop();
        } catch (error) {
          if (!(error instanceof QueueUnavailableError)) fail(asError(error));
        }
      }
      isReading = false;
    };
    const follower: Follower = { takeResult: observer.takeResult, check: () => void check(), fail };
    if (this.isClosed) observer.fail(closedError());
    else this.add(queue, String(id), follower);
    return stop;
  }

  private add(queue: string, id: string, follower: Follower): void {
    const byId = this.queues.get(queue) ?? this.subscribe(queue);
    if (!byId.get(id)?.push(follower)) byId.set(id, [follower]);
    this.followers.add(follower);
    this.timer ??= setInterval(() => this.followers.forEach((each) => each.check()), POLL_EVERY_MS);
    follower.check();
  }

  private remove(queue: string, id: string, follower: Follower): void {
    if (!this.followers.delete(follower)) return;
    const byId = this.queues.get(queue)!;
    const others = byId.get(id)!.filter((each) => each !== follower);
    if (others.length > 0) byId.set(id, others);
    else byId.delete(id);
    if (this.followers.size > 0) return;
    clearInterval(this.timer);
    this.timer = undefined;
  }

  private subscribe(queue: string): Map<string, Follower[]> {
    const byId = new Map<string, Follower[]>();
    this.queues.set(queue, byId);
    const onText = (text: string): void => {
      if (byId.size === 0) return;
      const [news, ...words] = text.split(SEPARATOR);
      for (let index = 0; index < words.length; index += news === 'done' ? 2 : 1) {
        const result = news === 'done' && words[index + 1];
        for (const follower of byId.get(words[index]) ?? []) {
          if (result && follower.takeResult) follower.takeResult(decodeValue(result));
          else if (news !== 'running' || !follower.takeResult) follower.check();
        }
      }
    };
    const onResubscribed = (): void => byId.forEach((followers) => followers.forEach((each) => each.check()));
    // A Redis that refuses this refuses the followers' reads too, and they report it.
    this.notifications.watch(notificationOf(queue), { onText, onResubscribed }).catch(() => undefined);
    return byId;
  }
}

function notificationOf(queue: string): string {
  return `paybelt:jobs:${queue}`;
}

function hasEnded({ state }: JobOutcome): boolean {
  return state === 'done' || state === 'dead' || state === 'canceled';
}

function closedError(): Error {
  return new Error('The client was closed before the job ended');
}
