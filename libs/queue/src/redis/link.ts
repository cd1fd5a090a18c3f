import { EventEmitter } from 'node:events';
import { performance } from 'node:perf_hooks';
import { clearTimeout, setImmediate, setTimeout } from 'node:timers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Redis } from 'ioredis';
import { QueueFullError, QueueUnavailableError, RedisRefusedError } from '../errors.js';
import { type ConnectionOptions, DEFAULT_TIMEOUT_MS } from '../options.js';
import { type Endpoint, nameOf, parseAddress, type RedisAddress } from './address.js';
import { Channels } from './channels.js';
import { RedisReplyError } from './connection.js';
import { REGISTRY_KEY } from './keys.js';
import type { Locator } from './locator.js';
import { locatorFor } from './locator-for.js';
import { Primary } from './primary.js';

const RETRY_PAUSE_MS = 100;
const LOOK_FOR_SUCCESSOR_EVERY_MS = 250;
/** Redis ran nothing, and will take the command once a migration, a load or a disk problem is over. */
const NOT_NOW = ['ASK', 'TRYAGAIN', 'CLUSTERDOWN', 'LOADING', 'BUSY', 'MISCONF', 'NOREPLICAS'];
/** Redis ran nothing, because it is no longer the primary. */
const DEMOTED = ['READONLY', 'MASTERDOWN'];

export type LinkStatus = 'connected' | 'reconnecting' | 'disconnected';

interface LinkEvents {
  status: [LinkStatus];
  trouble: [Error];
  reconnected: [];
  mended: [];
}

interface Attempt {
  deadline: number;
  lastFailure: string;
  abandoned: boolean;
}

/** The way to whichever primary owns a key, on any topology, through restarts and failovers. */
export class RedisLink extends EventEmitter<LinkEvents> {
  readonly address: RedisAddress;
  readonly timeout: number;
  status: LinkStatus = 'disconnected';
  /** When a replica that could be promoted was last seen to be missing, by `performance.now()`. */
  replicaMissingAt = -Infinity;
  private readonly locator: Locator;
  private readonly primaries = new Map<string, Primary>();
  private readonly openings = new Map<string, Promise<Primary>>();
  private readonly channels = new Channels(
    (key) => this.primaryOf(key),
    (key) => this.reach(key),
  );
  private connecting?: Promise<void>;
  private reconnectTimer?: NodeJS.Timeout;
  private lastTrouble?: string;
  private closed = false;

  constructor({ url, timeout = DEFAULT_TIMEOUT_MS }: ConnectionOptions) {
    super();
    this.address = parseAddress(url);
    this.timeout = timeout;
    this.locator = locatorFor(this.address, timeout);
  }

  /** Tries once and says how it went. After a failure the link keeps trying by itself until it is closed. */
  connect(): Promise<void> {
    this.connecting = (this.connecting ?? Promise.resolve())
      .catch(() => undefined)
      .then(() => this.reconnect());
    return this.connecting;
  }

  /**
   * Runs `work` on the key's primary. It is repeated only when Redis is known to have run nothing, so a
   * lost reply is an error, never a second write.
   */
  run<Result>(
    key: string,
    work: (primary: Primary, deadline: number) => Promise<Result>,
    deadline = performance.now() + this.timeout,
  ): Promise<Result> {
    return new Promise((resolve, reject) => {
      const attempt: Attempt = { deadline, lastFailure: 'Redis did not answer in time', abandoned: false };
      const abandon = (): void => {
        attempt.abandoned = true;
        reject(new QueueUnavailableError(attempt.lastFailure));
      };
      // Replies that arrived while the event loop was blocked are read before an immediate runs.
      const timer = setTimeout(
        () => setImmediate(abandon),
        Math.max(1, Math.round(deadline - performance.now())),
      );
      void this.runWithRetries(key, work, attempt)
        .then(resolve, reject)
        .finally(() => clearTimeout(timer));
    });
  }

  /** The key's primary, if it is connected now. */
  primaryOf(key: string): Primary | undefined {
    const endpoint = this.locator.ownerOf(key);
    return endpoint && this.primaries.get(nameOf(endpoint));
  }

  unwrap(): Redis {
    const primary = this.primaryOf(REGISTRY_KEY);
    if (!primary) throw new QueueUnavailableError('There is no connection to Redis now');
    return primary.redis;
  }

  async endpoints(): Promise<Endpoint[]> {
    await this.locator.refresh();
    return this.locator.primaries();
  }

  /** Channels know no database numbers, so the name carries it. */
  channel(name: string): string {
    return this.address.db === 0 ? name : `${this.address.db}/${name}`;
  }

  /** Takes effect with the next `connect()`, and is renewed after every reconnection. */
  subscribe(key: string, channel: string, onMessage: (text: string) => void = () => undefined): void {
    this.channels.add(key, channel, onMessage);
  }

  close(): void {
    this.closed = true;
    clearTimeout(this.reconnectTimer);
    for (const primary of this.primaries.values()) primary.close();
    this.locator.close?.();
    this.setStatus('disconnected');
  }

  private async runWithRetries<Result>(
    key: string,
    work: (primary: Primary, deadline: number) => Promise<Result>,
    attempt: Attempt,
  ): Promise<Result> {
    while (!attempt.abandoned && !this.closed) {
      const primary = this.primaryOf(key);
      try {
        if (primary) return await work(primary, attempt.deadline);
        await this.reach(key);
      } catch (error) {
        if (error instanceof RedisRefusedError)
          throw new QueueUnavailableError(error.message, { cause: error });
        if (primary) await this.recoverFrom(error, primary);
        attempt.lastFailure = (error as Error).message;
      }
    }
    throw new QueueUnavailableError('The connection to Redis has been closed');
  }

  /** Returns when the command can be sent again, and throws when it cannot. */
  private async recoverFrom(error: unknown, primary: Primary): Promise<void> {
    if (!(error instanceof RedisReplyError)) throw error;
    if (error.code === 'OOM') throw new QueueFullError('Redis is at its memory limit');
    if (DEMOTED.includes(error.code)) primary.close();
    else if (error.code === 'MOVED') {
      await this.locator.refresh().catch(() => sleep(RETRY_PAUSE_MS));
      this.reconnectSoon();
    } else if (NOT_NOW.includes(error.code)) await sleep(RETRY_PAUSE_MS);
    else throw error;
  }

  private async reach(key: string): Promise<Primary> {
    try {
      if (!this.locator.ownerOf(key)) await this.locator.refresh();
      const endpoint = this.locator.ownerOf(key);
      if (!endpoint) throw new QueueUnavailableError('No primary of the Cluster serves this queue');
      return this.primaries.get(nameOf(endpoint)) ?? (await this.openUnlessReplaced(key, endpoint));
    } catch (error) {
      if (error instanceof RedisRefusedError) throw error;
      await sleep(RETRY_PAUSE_MS);
      if (!this.closed) await this.locator.refresh().catch(() => undefined);
      throw error;
    }
  }

  /** A frozen primary accepts a connection and never answers, so its successor is looked for meanwhile. */
  private async openUnlessReplaced(key: string, endpoint: Endpoint): Promise<Primary> {
    const opening = this.open(endpoint);
    while (nameOf(this.locator.ownerOf(key) ?? endpoint) === nameOf(endpoint)) {
      const primary = await Promise.race([opening, sleep(LOOK_FOR_SUCCESSOR_EVERY_MS, null, { ref: false })]);
      if (primary) return primary;
      if (!this.closed) await Promise.race([opening, this.locator.refresh().catch(() => undefined)]);
    }
    throw new QueueUnavailableError('The primary has been replaced');
  }

  private open(endpoint: Endpoint): Promise<Primary> {
    const name = nameOf(endpoint);
    const opening =
      this.openings.get(name) ??
      Primary.open(this.address, endpoint, this.timeout, this.locator, {
        message: (channel, text) => this.channels.deliver(channel, text),
        replicaMissing: () => (this.replicaMissingAt = performance.now()),
        closed: () => {
          this.primaries.delete(name);
          // A frozen primary would cost the next call its whole timeout before anyone asked for its successor.
          if (!this.closed) this.locator.refresh().catch(() => undefined);
          this.setStatus('reconnecting');
          this.reconnectSoon();
        },
      })
        .then((primary) => {
          this.primaries.set(name, primary);
          if (this.closed) primary.close();
          else if (this.status !== 'connected') this.reconnectSoon();
          return primary;
        })
        .finally(() => this.openings.delete(name));
    this.openings.set(name, opening);
    return opening;
  }

  private async reconnect(): Promise<void> {
    if (this.closed) throw new QueueUnavailableError('The connection to Redis has been closed');
    const outcomes = await Promise.allSettled([this.reach(REGISTRY_KEY), ...this.channels.renew()]);
    const failure = outcomes.find((outcome) => outcome.status === 'rejected')?.reason as Error | undefined;
    this.setStatus(failure ? 'reconnecting' : 'connected');
    if (failure && failure.message !== this.lastTrouble && !this.closed) this.emit('trouble', failure);
    this.lastTrouble = failure?.message;
    if (failure || !this.channels.areAllSubscribed) this.reconnectSoon();
    if (failure) throw failure;
    this.emit('reconnected');
    this.emit('mended');
  }

  private reconnectSoon(): void {
    if (this.closed) return;
    this.reconnectTimer ??= setTimeout(() => {
      this.reconnectTimer = undefined;
      this.connect().catch(() => undefined);
    }, RETRY_PAUSE_MS);
  }

  private setStatus(status: LinkStatus): void {
    const next = this.closed ? 'disconnected' : status;
    if (next === this.status) return;
    this.status = next;
    this.emit('status', next);
  }
}
