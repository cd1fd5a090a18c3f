import { setTimeout as sleep } from 'node:timers/promises';
import type { ConnectionOptions } from '../options.js';
import { nameOf } from '../redis/address.js';
import { type Binding, readBindings } from '../redis/bindings.js';
import { Connection } from '../redis/connection.js';
import { advanceClock, readClock, setPaused } from '../redis/controls.js';
import {
  type Cause,
  type DeadLetter,
  placeOf,
  readCauses,
  readDeadLetters,
  takeOutDeadLetters,
} from '../redis/dead-letters.js';
import { checkDelay } from '../redis/envelope.js';
import { RELAY_QUEUE, SCHEDULE_QUEUE, type Shard } from '../redis/keys.js';
import { readServerFacts, type ServerFacts } from '../redis/server-facts.js';
import { readStats, type ShardStats } from '../redis/stats.js';
import { Engine } from './engine.js';

const OWN_QUEUES = [RELAY_QUEUE, SCHEDULE_QUEUE];
const MAX_PAGE = 1000;
const IDLE_CHECK_EVERY_MS = 10;

export interface QueueStats extends Omit<ShardStats, 'consumers' | 'held'> {
  queue: string;
  active: number;
  consumers: { id: string; active: number }[];
}

export type ServerReport = Omit<ServerFacts, 'runId' | 'servesWrites' | 'replicas'> & {
  address: string;
  replicas: number;
};

export type DeadLetterChoice = { ids: string[] } | { cause: string } | { all: true };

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
    const shards = await this.onShards(queue, (shard) => readStats(this.engine.link, shard));
    const total = (pick: (stats: ShardStats) => number): number =>
      shards.reduce((sum, each) => sum + pick(each), 0);
    const consumers = [...new Set(shards.flatMap((each) => [...each.consumers.keys()]))]
      .sort()
      .map((id) => ({ id, active: total((each) => each.consumers.get(id) ?? 0) }));
    return {
      queue,
      waiting: total(({ waiting }) => waiting),
      delayed: total(({ delayed }) => delayed),
      active: consumers.reduce((sum, { active }) => sum + active, 0),
      dead: total(({ dead }) => dead),
      oldestAgeMs: Math.max(...shards.map(({ oldestAgeMs }) => oldestAgeMs)),
      paused: shards.some(({ paused }) => paused),
      enqueued: total(({ enqueued }) => enqueued),
      completed: total(({ completed }) => completed),
      consumers,
    };
  }

  /** Running calls finish, and producers go on. */
  async pause(queue: string): Promise<void> {
    await this.onShards(queue, (shard) => setPaused(this.engine.link, shard, true));
  }

  async resume(queue: string): Promise<void> {
    await this.onShards(queue, (shard) => setPaused(this.engine.link, shard, false));
  }

  /** The largest groups of dead letters, largest first. */
  async causes(queue: string): Promise<Cause[]> {
    const merged = new Map<string, Cause>();
    for (const each of (await this.onShards(queue, (shard) => readCauses(this.engine.link, shard))).flat()) {
      merged.set(each.cause, { ...each, count: each.count + (merged.get(each.cause)?.count ?? 0) });
    }
    return [...merged.values()].sort((a, b) => b.count - a.count);
  }

  /** Newest first. */
  async deadLetters(
    queue: string,
    { cause = '', cursor, limit = 50 }: { cause?: string; cursor?: string; limit?: number } = {},
  ): Promise<{ letters: DeadLetter[]; nextCursor: string | null }> {
    if (!Number.isInteger(limit) || limit < 1 || limit > MAX_PAGE)
      throw new RangeError(`limit must be from 1 to ${MAX_PAGE}`);
    const request = {
      cause,
      before: cursor ? Buffer.from(cursor, 'base64url').toString() : undefined,
      limit: limit + 1,
    };
    const pages = await this.onShards(queue, (shard) => readDeadLetters(this.engine.link, shard, request));
    const found = pages.flat().sort((a, b) => placeOf(b).compare(placeOf(a)));
    return {
      letters: found.slice(0, limit),
      nextCursor: found.length > limit ? placeOf(found[limit - 1]).toString('base64url') : null,
    };
  }

  /** Puts dead letters back with all their attempts. Resolves to how many. */
  replay(queue: string, choice: DeadLetterChoice, onProgress?: (count: number) => void): Promise<number> {
    return this.takeOut(queue, choice, true, onProgress);
  }

  discard(queue: string, choice: DeadLetterChoice, onProgress?: (count: number) => void): Promise<number> {
    return this.takeOut(queue, choice, false, onProgress);
  }

  bindings(exchange: string): Promise<Binding[]> {
    return readBindings(this.engine.link, exchange);
  }

  /** Each primary, with what would make the transport refuse it. */
  async servers(): Promise<ServerReport[]> {
    const { address, timeout } = this.engine.link;
    return Promise.all(
      (await this.engine.link.endpoints()).map(async (endpoint) => {
        const connection = await Connection.open(address, endpoint, timeout);
        const facts = await readServerFacts(connection, address).finally(() => connection.close());
        const { version, usedMemory, maxMemory, replicas, problems } = facts;
        if (address.waitsForReplicas && replicas.length === 0) problems.push('connect at least one replica');
        return {
          address: nameOf(endpoint),
          version,
          usedMemory,
          maxMemory,
          replicas: replicas.length,
          problems,
        };
      }),
    );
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
      const stats = await Promise.all(
        names.map((name) => this.onShards(name, (shard) => readStats(this.engine.link, shard))),
      );
      const busy = names.filter((name, index) =>
        stats[index].some(
          ({ waiting, held, delayed }) =>
            waiting > 0 || held || (includeDelayed && delayed > 0 && name !== SCHEDULE_QUEUE),
        ),
      );
      const totals =
        busy.length > 0
          ? ''
          : stats
              .flat()
              .map(({ enqueued, completed }) => `${enqueued}/${completed}`)
              .join();
      if (totals !== '' && totals === lastTotals) return;
      if (performance.now() > deadline)
        throw new Error(`Still busy after ${timeout} ms: ${(busy.length > 0 ? busy : names).join(', ')}`);
      lastTotals = totals;
    }
  }

  /** For tests: moves the clock of delays, retries, schedules, rate limits and dedupe in every queue used so far. */
  async advanceClock(milliseconds: number): Promise<void> {
    const step = checkDelay(milliseconds);
    for (const queue of [...(await this.queues()), ...OWN_QUEUES]) {
      await this.onShards(queue, (shard) => advanceClock(this.engine.link, shard, step));
    }
  }

  /** Not for a client's own inspector, which closes with the client. */
  close(): Promise<void> {
    return this.engine.close();
  }

  private async takeOut(
    queue: string,
    choice: DeadLetterChoice,
    replay: boolean,
    onProgress?: (count: number) => void,
  ): Promise<number> {
    const { link } = this.engine;
    if (!('ids' in choice) && !('cause' in choice ? choice.cause : choice.all)) {
      throw new TypeError('Choose dead letters by { ids }, { cause } or { all: true }');
    }
    let total = 0;
    const count = (taken: number): number => {
      total += taken;
      if (taken > 0) onProgress?.(total);
      return taken;
    };
    await this.onShards(queue, async (shard) => {
      if ('ids' in choice) {
        for (let first = 0; first < choice.ids.length; first += 100) {
          const ids = choice.ids.slice(first, first + 100).map((id) => id.toWellFormed());
          count(await takeOutDeadLetters(link, shard, { ids }, replay));
        }
        return;
      }
      // Only letters from before the start, or one that fails again at once would be replayed for ever.
      const failedBefore = (await readClock(link, shard)) + 1;
      await sleep(2);
      const some = { cause: 'cause' in choice ? choice.cause : '', failedBefore };
      while (count(await takeOutDeadLetters(link, shard, some, replay)) > 0);
    });
    return total;
  }

  private async onShards<Result>(queue: string, ask: (shard: Shard) => Promise<Result>): Promise<Result[]> {
    return Promise.all((await this.engine.registry.find(queue)).map(ask));
  }
}
