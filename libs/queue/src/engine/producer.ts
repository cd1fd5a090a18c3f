import { IdConflictError } from '../errors.js';
import {
  DEFAULT_MAX_MESSAGE_BYTES,
  DEFAULT_MEMORY_SHARE,
  INTAKE_SHARE_OF_MEMORY,
  type ProducerOptions,
} from '../options.js';
import { asRecord, checkLabel, type QueueRecord } from '../record.js';
import { cancel, cancelDelayed, type CancelOptions } from '../redis/cancel.js';
import { Code } from '../redis/codes.js';
import { claimOwnership, probe, readClock } from '../redis/controls.js';
import { encode, type Outgoing } from '../redis/encode.js';
import { keyOf, RELAY_QUEUE, Shard } from '../redis/keys.js';
import type { RedisLink } from '../redis/link.js';
import { forgetMarkers, type Marker, readMarker } from '../redis/markers.js';
import type { PushGroup } from '../redis/push-batch.js';
import { Pusher } from '../redis/push.js';
import type { Registry } from '../redis/registry.js';
import type { Batcher } from './batcher.js';
import { JobReader } from './job-reader.js';
import { ListenerConfirmation } from './listener-confirmation.js';
import { pushBatcher } from './push-batcher.js';
import { pushAcross, shardIndexOf } from './sharded-push.js';
import { trackedQueues } from './tracked-queues.js';

export interface Receipt {
  id: string;
  /** The queue already knew the id, and took nothing. */
  duplicate: boolean;
}

/** From this many emits on, a call to Redis costs little beside them. */
const EAGER_FROM = 48;

type ShardGroup = PushGroup & { queue: string; shard: Shard };

/** Puts messages on queues, and asks what has become of them. */
export class Producer {
  readonly maxMessageBytes: number;
  readonly jobs: JobReader;
  private readonly batcher: Batcher<ShardGroup, string>;
  private readonly confirmation: ListenerConfirmation;
  private readonly layouts = new Map<string, Shard[] | Promise<Shard[]>>();
  private readonly pushers = new Map<string, Pusher>();
  private readonly memoryShares: Map<string, number>;

  constructor(
    private readonly link: RedisLink,
    private readonly registry: Registry,
    private readonly options: ProducerOptions,
  ) {
    this.maxMessageBytes = options.maxMessageBytes ?? DEFAULT_MAX_MESSAGE_BYTES;
    this.memoryShares = checkMemoryShares(options.memoryShares);
    if (options.application !== undefined) checkLabel('application', options.application);
    else if (options.ownedQueues) throw new TypeError('ownedQueues needs the name of the application');
    this.jobs = new JobReader(link, registry);
    this.confirmation = new ListenerConfirmation(
      link,
      (queue, id) => this.jobs.outcome(queue, id),
      options.confirmByListener,
    );
    this.batcher = pushBatcher(
      link.timeout,
      async (groups, deadline) => {
        const [{ queue, shard }] = groups;
        const verdicts = await this.pusherOf(queue, shard).push(groups, deadline);
        let end = 0;
        return groups.map(({ messages }) => verdicts.slice(end, (end += messages.length)));
      },
      { eagerFrom: EAGER_FROM, mayOverlap: (list) => this.pushers.get(list)?.mayOverlap ?? false },
    );
  }

  async enqueue(queue: string, dataOrRecord: unknown): Promise<Receipt> {
    if (this.confirmation.covers(queue)) return (await this.enqueueAll(queue, [dataOrRecord]))[0];
    const message = this.encode(queue, dataOrRecord);
    return receipt(message, await this.push(queue, { messages: [message] }), 0);
  }

  enqueueAll(queue: string, dataOrRecords: unknown[]): Promise<Receipt[]> {
    const pushAll = async (items: unknown[]): Promise<Receipt[]> => {
      if (items.length === 0) return [];
      const messages = items.map((item) => this.encode(queue, item));
      const verdicts = await this.push(queue, { messages });
      return messages.map((message, index) => receipt(message, verdicts, index));
    };
    return this.confirmation.covers(queue)
      ? this.confirmation.enqueue(queue, dataOrRecords, pushAll)
      : pushAll(dataOrRecords);
  }

  /** Throws what `enqueue` would throw for a record that it cannot take. */
  check(record: QueueRecord): void {
    encode(record, this.maxMessageBytes);
  }

  /** Resolves to a verdict for each message, or to '' if all were pushed and the group has no conditions. */
  push(queue: string, group: PushGroup): Promise<string> {
    const layout = this.layoutOf(queue);
    return Array.isArray(layout)
      ? this.pushTo(queue, layout, group)
      : layout.then((shards) => this.pushTo(queue, shards, group));
  }

  pushTo(queue: string, shards: Shard[], group: PushGroup): Promise<string> {
    const { messages, exchange, once, trial } = group;
    if (shards.length > 1 && messages.length > 1) {
      return pushAcross(shards, group, (shard, part) => this.pushTo(queue, [shard], part));
    }
    const shard = shards[shards.length > 1 ? shardIndexOf(messages[0], shards.length) : 0];
    return this.batcher.add({ messages, exchange, once, trial, queue, shard }, shard.list);
  }

  async lookup(queue: string, id: string): Promise<Marker | null> {
    return (
      (await this.jobs.findOnShards(queue, id, (shard, text) => readMarker(this.link, shard, text))) ?? null
    );
  }

  async cancel(queue: string, id: string, options?: CancelOptions): Promise<boolean> {
    return (
      (await this.jobs.findOnShards(queue, id, (shard, text) => cancel(this.link, shard, text, options))) ??
      false
    );
  }

  async cancelDelayed(queue: string, id: string): Promise<boolean> {
    const options = { remember: queue !== RELAY_QUEUE };
    const found = await this.jobs.findOnShards(queue, id, (shard, text) =>
      cancelDelayed(this.link, shard, text, options),
    );
    return found ?? false;
  }

  /** Forgets those of the ids whose messages are done, so that they can be sent again. Resolves to how many. */
  async forget(queue: string, ids: string[]): Promise<number> {
    const texts = ids.map((id) => checkLabel('id', id));
    const shards = await this.layoutOf(queue);
    const counts = await Promise.all(shards.map((shard) => forgetMarkers(this.link, shard, texts)));
    return counts.reduce((sum, count) => sum + count, 0);
  }

  /** The time on the queue's clock, which is Redis's unless a test has moved it. */
  async now(queue: string): Promise<number> {
    return readClock(this.link, (await this.layoutOf(queue))[0]);
  }

  /** Resolves if a push to each of the queues would get through. They default to those that were used so far. */
  async ping(queues: string[] = [...this.layouts.keys()]): Promise<void> {
    this.confirmation.check();
    if (queues.length === 0) {
      return probe(this.link, new Shard(keyOf(this.link, RELAY_QUEUE)), this.shareOf(RELAY_QUEUE));
    }
    await Promise.all(
      queues.map(async (queue) => {
        const shards = await this.layoutOf(queue);
        await Promise.all(shards.map((shard) => probe(this.link, shard, this.shareOf(queue))));
      }),
    );
  }

  async drained(): Promise<void> {
    await Promise.allSettled([...this.layouts.values()].map((layout) => Promise.resolve(layout)));
    await this.batcher.drained();
  }

  private encode(queue: string, dataOrRecord: unknown): Outgoing {
    return encode(asRecord(dataOrRecord), this.maxMessageBytes, {
      detach: true,
      track: trackedQueues.has(queue),
    });
  }

  private pusherOf(queue: string, shard: Shard): Pusher {
    const pusher = this.pushers.get(shard.list) ?? new Pusher(this.link, shard, this.shareOf(queue));
    this.pushers.set(shard.list, pusher);
    return pusher;
  }

  private shareOf(queue: string): number | undefined {
    return this.options.whenFull === 'overflow'
      ? undefined
      : (this.memoryShares.get(queue) ?? DEFAULT_MEMORY_SHARE);
  }

  private layoutOf(queue: string): Shard[] | Promise<Shard[]> {
    const known = this.layouts.get(queue);
    if (known) return known;
    const loading = this.register(queue);
    this.layouts.set(queue, loading);
    // This callback runs just before those of the pushes that wait on `loading`, so no later push can overtake them.
    loading.then(
      (shards) => this.layouts.set(queue, shards),
      () => this.layouts.delete(queue),
    );
    return loading;
  }

  private async register(queue: string): Promise<Shard[]> {
    const shards = await this.registry.register(queue);
    const { application, ownedQueues } = this.options;
    if (application && ownedQueues?.includes(queue)) {
      await Promise.all(shards.map((shard) => claimOwnership(this.link, shard, application)));
    }
    return shards;
  }
}

function receipt({ id }: Outgoing, verdicts: string, index: number): Receipt {
  if (verdicts === '') return { id, duplicate: false };
  if (verdicts[index] === Code.verdict.conflict) throw new IdConflictError(id, index);
  return { id, duplicate: verdicts[index] === Code.verdict.duplicate };
}

function checkMemoryShares(shares: Record<string, number> = {}): Map<string, number> {
  for (const [queue, share] of Object.entries(shares)) {
    if (!(share > 0 && share <= INTAKE_SHARE_OF_MEMORY)) {
      throw new RangeError(
        `The memory share of "${queue}" must be above 0 and at most ${INTAKE_SHARE_OF_MEMORY}`,
      );
    }
  }
  return new Map(Object.entries(shares));
}
