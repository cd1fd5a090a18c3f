import { NotBoundError } from '../errors.js';
import type { ConnectionOptions } from '../options.js';
import { checkDelay, checkLabel, checkWhole } from '../record.js';
import { type Binding, notedExchanges, readBindings } from '../redis/bindings.js';
import type { GroupLimits } from '../redis/claim.js';
import { advanceClock, isPaused, promote, releaseOwner, setPaused } from '../redis/controls.js';
import { changeGroupRule, type GroupStats, readGroups } from '../redis/groups.js';
import { OWN_QUEUES } from '../redis/keys.js';
import { purge } from '../redis/purge.js';
import { type Replacement, replacePayloads } from '../redis/replace-payloads.js';
import { readServerReports, type ServerReport } from '../redis/server-report.js';
import { readActivity } from '../redis/stats.js';
import { DeadLetterInspector, MAX_PAGE, nameOf, type QueueRef } from './dead-letter-inspector.js';
import { prometheusText } from './prometheus.js';
import { Engine } from './engine.js';
import { resolveGroupLimits } from './listener-options.js';
import { listMessages, type ListOptions, type MessagePage } from './message-lister.js';
import { mergeGroups, readQueueStats, type QueueStats } from './queue-stats.js';
import type { Schedule } from './scheduler.js';
import { describeSubscription, type Subscription } from './subscription-report.js';
import type { Unbound } from './subscriptions.js';
import { untilIdle } from './until-idle.js';

export interface PurgeOptions {
  states?: ('waiting' | 'delayed' | 'done' | 'dead')[];
  /** Waiting and delayed messages that were enqueued later stay, as do jobs that finished later.
   * The `readAt` of `stats` spares all that came since. */
  enqueuedUpTo?: number;
  /** The same for dead letters, as `stats` gave it. */
  deadAsOf?: string;
}

/** Looks into queues and acts on them, for operators and for tests. */
export class QueueInspector extends DeadLetterInspector {
  constructor(options: ConnectionOptions | Engine) {
    super(options instanceof Engine ? options : new Engine(options));
  }

  async queues(): Promise<string[]> {
    return (await this.engine.registry.names()).filter((name) => !OWN_QUEUES.includes(name)).sort();
  }

  async stats(queue: QueueRef): Promise<QueueStats> {
    return readQueueStats(this.engine.link, nameOf(queue), await this.shardsOf(queue));
  }

  /** Stops the queue, or one of its groups. Running calls finish, and producers go on. */
  pause(queue: QueueRef, { group }: { group?: string } = {}): Promise<void> {
    return this.setPaused(queue, group, true);
  }

  resume(queue: QueueRef, { group }: { group?: string } = {}): Promise<void> {
    return this.setPaused(queue, group, false);
  }

  /** The groups that have ready or running messages, a pause, a rest or limits. Those with most waiting come first. */
  async groups(queue: QueueRef): Promise<GroupStats[]> {
    return mergeGroups(await this.onShards(queue, readGroups));
  }

  /** Gives one group limits in place of the listener's, until they are removed with null. */
  async setGroupLimits(queue: QueueRef, group: string, limits: GroupLimits | null): Promise<void> {
    const [name, change] = [
      checkLabel('group', group),
      { limits: (limits && resolveGroupLimits(limits)) ?? (false as const) },
    ];
    await this.onShards(queue, (link, shard) => changeGroupRule(link, shard, name, change));
  }

  async isPaused(queue: QueueRef): Promise<boolean> {
    return (await this.onShards(queue, isPaused)).includes(true);
  }

  /** Waiting messages come in about the order in which they will run, and finished jobs and dead letters newest first. */
  async list(
    queue: QueueRef,
    { state = 'waiting', cursor, limit = 50 }: ListOptions = {},
  ): Promise<MessagePage> {
    checkWhole('limit', limit, 1, MAX_PAGE);
    if (state !== 'dead') {
      return listMessages(this.engine.link, await this.shardsOf(queue), { state, cursor, limit });
    }
    const { letters, nextCursor } = await this.deadLetters(queue, { cursor: cursor ?? undefined, limit });
    return { messages: letters.map((letter) => ({ ...letter, state })), nextCursor };
  }

  /** For erasing personal data: replaces the payloads of waiting, delayed and dead messages. Resolves to how many. */
  async replacePayloads(queue: QueueRef, replacements: Replacement[]): Promise<number> {
    const counts = await this.onShards(queue, (link, shard) => replacePayloads(link, shard, replacements));
    return counts.reduce((sum, count) => sum + count, 0);
  }

  /** Removes messages for good, and frees their ids. Running ones are left alone. Resolves to how many. */
  async purge(
    queue: QueueRef,
    { states = ['waiting', 'delayed'], enqueuedUpTo = Number.MAX_SAFE_INTEGER, deadAsOf }: PurgeOptions = {},
  ): Promise<number> {
    if (!states.every((state) => ['waiting', 'delayed', 'done', 'dead'].includes(state))) {
      throw new RangeError('The states that can be purged are waiting, delayed, done and dead');
    }
    checkWhole('enqueuedUpTo', enqueuedUpTo, 0, Number.MAX_SAFE_INTEGER);
    let total = states.includes('dead') ? await this.discard(queue, { all: true, asOf: deadAsOf }) : 0;
    for (const state of ['waiting', 'delayed', 'done'] as const) {
      if (states.includes(state))
        total += sum(await this.onShards(queue, (link, shard) => purge(link, shard, state, enqueuedUpTo)));
    }
    return total;
  }

  /** Makes a delayed message due now. Resolves to false if there is none with this id. */
  async promote(queue: QueueRef, id: string): Promise<boolean> {
    return (await this.onShards(queue, (link, shard) => promote(link, shard, id.toWellFormed()))).includes(
      true,
    );
  }

  bindings(exchange: string): Promise<Binding[]> {
    return readBindings(this.engine.link, exchange);
  }

  /** The exchanges that a queue is bound to by its own notes, which outlast the loss of an exchange's keys. */
  async exchangesOf(queue: QueueRef): Promise<string[]> {
    return notedExchanges(this.engine.link, (await this.shardsOf(queue))[0]);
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
    queue: QueueRef,
    { purge = false }: { purge?: boolean } = {},
  ): Promise<Unbound> {
    const bindings = await this.bindings(exchange);
    if (!bindings.some((binding) => binding.queue === nameOf(queue)))
      throw new NotBoundError(exchange, nameOf(queue));
    return this.engine.subscriptions.unbind(exchange, nameOf(queue), purge);
  }

  /** Lets another application listen to the queue. Stop the owner's listeners first. */
  async releaseOwner(queue: QueueRef): Promise<void> {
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
    queues: QueueRef | QueueRef[],
    { timeout = 10_000, includeDelayed = false }: { timeout?: number; includeDelayed?: boolean } = {},
  ): Promise<void> {
    await untilIdle([queues].flat().map(nameOf), (name) => this.onShards(name, readActivity), {
      timeout,
      includeDelayed,
    });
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

  private async setPaused(queue: QueueRef, group: string | undefined, paused: boolean): Promise<void> {
    await this.onShards(queue, (link, shard) =>
      group === undefined
        ? setPaused(link, shard, paused)
        : changeGroupRule(link, shard, checkLabel('group', group), { paused }),
    );
  }
}

function sum(numbers: number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}
