import { performance } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { NotBoundError } from '../errors.js';
import type { ConnectionOptions } from '../options.js';
import { checkDelay, checkWhole } from '../record.js';
import { type Binding, notedExchanges, readBindings } from '../redis/bindings.js';
import { advanceClock, isPaused, promote, releaseOwner, setPaused } from '../redis/controls.js';
import { readDeadPayload, replaceDeadPayload } from '../redis/dead-letter-payloads.js';
import type { Cause, DeadLetter } from '../redis/dead-letters.js';
import { OWN_QUEUES, SCHEDULE_QUEUE, type Shard } from '../redis/keys.js';
import type { RedisLink } from '../redis/link.js';
import { purge } from '../redis/purge.js';
import { type Replacement, replacePayloads } from '../redis/replace-payloads.js';
import { readServerReports, type ServerReport } from '../redis/server-report.js';
import { readActivity } from '../redis/stats.js';
import { type CauseSummary, DeadLetterBrowser, type DeadLetterChoice } from './dead-letter-browser.js';
import { prometheusText } from './prometheus.js';
import { Engine } from './engine.js';
import { listMessages, type ListOptions, type MessagePage } from './message-lister.js';
import { readQueueStats, type QueueStats } from './queue-stats.js';
import type { Schedule } from './scheduler.js';
import { describeSubscription, type Subscription } from './subscription-report.js';
import type { Unbound } from './subscriptions.js';

const MAX_PAGE = 1000;
const IDLE_CHECK_EVERY_MS = 10;

export interface PurgeOptions {
  states?: ('waiting' | 'delayed' | 'dead')[];
  /** Waiting and delayed messages that were enqueued later stay. The `readAt` of `stats` spares all that came since. */
  enqueuedUpTo?: number;
  /** The same for dead letters, as `stats` gave it. */
  deadAsOf?: string;
}

/** Looks into queues and acts on them, for operators and for tests. */
export class QueueInspector {
  private readonly engine: Engine;

  constructor(options: ConnectionOptions | Engine) {
    this.engine = options instanceof Engine ? options : new Engine(options);
  }

  async queues(): Promise<string[]> {
    return (await this.engine.registry.names()).filter((name) => !OWN_QUEUES.includes(name)).sort();
  }

  async stats(queue: string): Promise<QueueStats> {
    return readQueueStats(this.engine.link, queue, await this.engine.registry.find(queue));
  }

  /** Running calls finish, and producers go on. */
  async pause(queue: string): Promise<void> {
    await this.onShards(queue, (link, shard) => setPaused(link, shard, true));
  }

  async resume(queue: string): Promise<void> {
    await this.onShards(queue, (link, shard) => setPaused(link, shard, false));
  }

  async isPaused(queue: string): Promise<boolean> {
    return (await this.onShards(queue, isPaused)).includes(true);
  }

  /** Waiting messages come in about the order in which they will run, and dead letters newest first. */
  async list(
    queue: string,
    { state = 'waiting', cursor, limit = 50 }: ListOptions = {},
  ): Promise<MessagePage> {
    checkWhole('limit', limit, 1, MAX_PAGE);
    if (state !== 'dead') {
      return listMessages(this.engine.link, await this.engine.registry.find(queue), { state, cursor, limit });
    }
    const { letters, nextCursor } = await this.deadLetters(queue, { cursor: cursor ?? undefined, limit });
    return { messages: letters.map((letter) => ({ ...letter, state })), nextCursor };
  }

  /** For erasing personal data: replaces the payloads of waiting, delayed and dead messages. Resolves to how many. */
  async replacePayloads(queue: string, replacements: Replacement[]): Promise<number> {
    const counts = await this.onShards(queue, (link, shard) => replacePayloads(link, shard, replacements));
    return counts.reduce((sum, count) => sum + count, 0);
  }

  /** The whole payload of a dead letter, as text, or null if there is none with this id. */
  async deadPayload(queue: string, id: string): Promise<string | null> {
    const payloads = await this.onShards(queue, (link, shard) => readDeadPayload(link, shard, id));
    return payloads.find((payload) => payload !== null) ?? null;
  }

  /** For erasing personal data: gives one dead letter other data, as JSON. Resolves to false if there is none. */
  async replaceDeadPayload(queue: string, id: string, data: unknown): Promise<boolean> {
    const replaced = await this.onShards(queue, (link, shard) => replaceDeadPayload(link, shard, id, data));
    return replaced.includes(true);
  }

  /** Removes messages for good, and frees their ids. Running ones are left alone. Resolves to how many. */
  async purge(
    queue: string,
    { states = ['waiting', 'delayed'], enqueuedUpTo = Number.MAX_SAFE_INTEGER, deadAsOf }: PurgeOptions = {},
  ): Promise<number> {
    if (!states.every((state) => ['waiting', 'delayed', 'dead'].includes(state))) {
      throw new RangeError('The states that can be purged are waiting, delayed and dead');
    }
    checkWhole('enqueuedUpTo', enqueuedUpTo, 0, Number.MAX_SAFE_INTEGER);
    let total = states.includes('dead') ? await this.discard(queue, { all: true, asOf: deadAsOf }) : 0;
    for (const state of ['waiting', 'delayed'] as const) {
      if (states.includes(state))
        total += sum(await this.onShards(queue, (link, shard) => purge(link, shard, state, enqueuedUpTo)));
    }
    return total;
  }

  /** Makes a delayed message due now. Resolves to false if there is none with this id. */
  async promote(queue: string, id: string): Promise<boolean> {
    return (await this.onShards(queue, (link, shard) => promote(link, shard, id.toWellFormed()))).includes(
      true,
    );
  }

  /** The largest groups of dead letters, largest first. */
  async causes(queue: string): Promise<Cause[]> {
    return (await this.causeSummary(queue)).causes;
  }

  /** The same, with how many there are in all, and the `asOf` that bounds a replay or a discard to these. */
  async causeSummary(queue: string): Promise<CauseSummary> {
    return (await this.browser(queue)).summary();
  }

  /** Newest first. */
  async deadLetters(
    queue: string,
    { cause = '', cursor, limit = 50 }: { cause?: string; cursor?: string; limit?: number } = {},
  ): Promise<{ letters: DeadLetter[]; nextCursor: string | null }> {
    checkWhole('limit', limit, 1, MAX_PAGE);
    return (await this.browser(queue)).page(cause, cursor, limit);
  }

  /** Puts dead letters back with all their attempts. Resolves to how many. */
  async replay(
    queue: string,
    choice: DeadLetterChoice,
    onProgress?: (count: number) => void,
  ): Promise<number> {
    return (await this.browser(queue)).takeOut(choice, true, onProgress);
  }

  async discard(
    queue: string,
    choice: DeadLetterChoice,
    onProgress?: (count: number) => void,
  ): Promise<number> {
    return (await this.browser(queue)).takeOut(choice, false, onProgress);
  }

  bindings(exchange: string): Promise<Binding[]> {
    return readBindings(this.engine.link, exchange);
  }

  /** The exchanges that a queue is bound to by its own notes, which outlast the loss of an exchange's keys. */
  async exchangesOf(queue: string): Promise<string[]> {
    return notedExchanges(this.engine.link, (await this.engine.registry.find(queue))[0]);
  }

  /** The subscriptions of all exchanges. */
  async subscriptions(): Promise<Subscription[]> {
    const ofExchanges = (await this.engine.subscriptions.exchanges()).map(async (exchange) => {
      const bindings = (await this.bindings(exchange)).sort((a, b) => a.queue.localeCompare(b.queue));
      return Promise.all(bindings.map((binding) => describeSubscription(this.engine, exchange, binding)));
    });
    return (await Promise.all(ofExchanges)).flat();
  }

  /** With `purge`, the queue is deleted too, unless another exchange still feeds it. A running listener binds it again. */
  async unbind(
    exchange: string,
    queue: string,
    { purge = false }: { purge?: boolean } = {},
  ): Promise<Unbound> {
    const bindings = await this.bindings(exchange);
    if (!bindings.some((binding) => binding.queue === queue)) throw new NotBoundError(exchange, queue);
    return this.engine.subscriptions.unbind(exchange, queue, purge);
  }

  /** Lets another application listen to the queue. Stop the owner's listeners first. */
  async releaseOwner(queue: string): Promise<void> {
    await this.onShards(queue, releaseOwner);
  }

  schedules(): Promise<Schedule[]> {
    return this.engine.scheduler.list();
  }

  /** The counts of all queues, in Prometheus's text format. */
  prometheus(): Promise<string> {
    return prometheusText(this);
  }

  /** Each primary, with what would make the transport refuse it. */
  servers(): Promise<ServerReport[]> {
    return readServerReports(this.engine.link);
  }

  /** For tests: resolves once nothing in these queues is running or ready to run. */
  async untilIdle(
    queues: string | string[],
    { timeout = 10_000, includeDelayed = false }: { timeout?: number; includeDelayed?: boolean } = {},
  ): Promise<void> {
    const deadline = performance.now() + timeout;
    const names = [...OWN_QUEUES, queues].flat();
    // The queues are not read at one instant, and work may hop between them, so two looks have to agree.
    for (let lastTotals = ''; ; await sleep(IDLE_CHECK_EVERY_MS)) {
      const activities = await Promise.all(names.map((name) => this.onShards(name, readActivity)));
      const busy = names.filter((name, index) =>
        activities[index].some(
          ({ waiting, holders, delayed }) =>
            waiting > 0 || holders > 0 || (includeDelayed && delayed > 0 && name !== SCHEDULE_QUEUE),
        ),
      );
      const totals =
        busy.length > 0 ? '' : activities.flatMap((each) => each.map(({ totals }) => totals)).join();
      if (totals !== '' && totals === lastTotals) return;
      if (performance.now() > deadline) {
        throw new Error(`Still busy after ${timeout} ms: ${(busy.length > 0 ? busy : names).join(', ')}`);
      }
      lastTotals = totals;
    }
  }

  /**
   * For tests: moves the clock of delays, retries, schedules, rate limits and dedupe in every queue used so far. That
   * cannot be undone, so it is refused unless NODE_ENV is "test", as Jest and Vitest set it, or `force` is given.
   */
  async advanceClock(milliseconds: number, { force = false }: { force?: boolean } = {}): Promise<void> {
    if (!force && process.env.NODE_ENV !== 'test') {
      throw new Error(
        'advanceClock moves the clock of every queue for good. It needs NODE_ENV=test or { force: true }',
      );
    }
    const step = checkDelay(milliseconds);
    for (const queue of [...(await this.queues()), ...OWN_QUEUES]) {
      await this.onShards(queue, (link, shard) => advanceClock(link, shard, step));
    }
  }

  /** Not for a client's own inspector, which closes with the client. */
  close(): Promise<void> {
    return this.engine.close();
  }

  private async browser(queue: string): Promise<DeadLetterBrowser> {
    return new DeadLetterBrowser(this.engine.link, await this.engine.registry.find(queue));
  }

  private async onShards<Result>(
    queue: string,
    ask: (link: RedisLink, shard: Shard) => Promise<Result>,
  ): Promise<Result[]> {
    return Promise.all((await this.engine.registry.find(queue)).map((shard) => ask(this.engine.link, shard)));
  }
}

function sum(numbers: number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}
