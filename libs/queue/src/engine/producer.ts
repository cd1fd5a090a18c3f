import { IdConflictError } from '../errors.js';
import { DEFAULT_MAX_MESSAGE_BYTES, type ProducerOptions } from '../options.js';
import { asRecord, type QueueRecord } from '../record.js';
import { cancelDelayed } from '../redis/cancel.js';
import { encode, type Outgoing } from '../redis/envelope.js';
import { REGISTRY_KEY, type Shard, shardIndex } from '../redis/keys.js';
import type { RedisLink } from '../redis/link.js';
import { type Marker, readMarker } from '../redis/markers.js';
import { push, type PushGroup, Verdict, WOULD_WRITE } from '../redis/push.js';
import type { Registry } from '../redis/registry.js';
import type { Batcher } from './batcher.js';
import { pushBatcher } from './push-batcher.js';

export interface Receipt {
  id: string;
  /** The queue already knew the id, and took nothing. */
  duplicate: boolean;
}

type ShardGroup = PushGroup & { shard: Shard };

/** Puts messages on queues. */
export class Producer {
  readonly maxMessageBytes: number;
  private readonly overflow: boolean;
  private readonly batcher: Batcher<ShardGroup, string>;
  private readonly layouts = new Map<string, Shard[] | Promise<Shard[]>>();

  constructor(
    private readonly link: RedisLink,
    private readonly registry: Registry,
    { maxMessageBytes = DEFAULT_MAX_MESSAGE_BYTES, whenFull }: ProducerOptions,
  ) {
    this.maxMessageBytes = maxMessageBytes;
    this.overflow = whenFull === 'overflow';
    this.batcher = pushBatcher(link.timeout, async (groups, deadline) => {
      const verdicts = await push(link, groups[0].shard, groups, { overflow: this.overflow, deadline });
      let end = 0;
      return groups.map(({ messages }) => verdicts.slice(end, (end += messages.length)));
    });
  }

  async enqueue(queue: string, dataOrRecord: unknown): Promise<Receipt> {
    const message = encode(asRecord(dataOrRecord), this.maxMessageBytes);
    return receipt(message, await this.push(queue, { messages: [message] }), 0);
  }

  async enqueueAll(queue: string, dataOrRecords: unknown[]): Promise<Receipt[]> {
    if (dataOrRecords.length === 0) return [];
    const messages = dataOrRecords.map((each) => encode(asRecord(each), this.maxMessageBytes));
    const verdicts = await this.push(queue, { messages });
    return messages.map((message, index) => receipt(message, verdicts, index));
  }

  /** Throws what `enqueue` would throw for a record that it cannot take. */
  check(record: QueueRecord): void {
    encode(record, this.maxMessageBytes);
  }

  /** Resolves to a verdict for each message. */
  push(queue: string, group: PushGroup): Promise<string> {
    const layout = this.layouts.get(queue) ?? this.loadLayout(queue);
    return Array.isArray(layout)
      ? this.pushTo(layout, group)
      : layout.then((shards) => this.pushTo(shards, group));
  }

  pushTo(shards: Shard[], group: PushGroup): Promise<string> {
    if (shards.length > 1 && group.messages.length > 1) return this.pushAcross(shards, group);
    const { messages, exchange, once, trial } = group;
    const shard = shards[shardIndex(messages[0].orderKey ?? messages[0].id, shards.length)];
    return this.batcher.add({ messages, exchange, once, trial, shard }, shard.list);
  }

  async lookup(queue: string, id: string): Promise<Marker | null> {
    return (await this.findOnShards(queue, id, (shard) => readMarker(this.link, shard, id))) ?? null;
  }

  async cancel(queue: string, id: string): Promise<boolean> {
    return (await this.findOnShards(queue, id, (shard) => cancelDelayed(this.link, shard, id))) ?? false;
  }

  cancelDelayed(queue: string, id: string): Promise<boolean> {
    return this.cancel(queue, id);
  }

  /** Asks each primary that this producer pushes to whether it would take a message. */
  async ping(): Promise<void> {
    const lists = [...this.layouts.values()]
      .flatMap((layout) => (Array.isArray(layout) ? layout : []))
      .map(({ list }) => list);
    const oneForEachPrimary = new Map([REGISTRY_KEY, ...lists].map((key) => [this.link.primaryOf(key), key]));
    await Promise.all(
      [...oneForEachPrimary.values()].map((key) =>
        this.link.run(key, async (primary, deadline) => {
          await primary.evaluate(WOULD_WRITE, [key], []);
          if (!this.overflow) await primary.reserveMemory(0);
          await primary.replicate(deadline);
        }),
      ),
    );
  }

  async drained(): Promise<void> {
    await Promise.allSettled([...this.layouts.values()].map((layout) => Promise.resolve(layout)));
    await this.batcher.drained();
  }

  // The first reaction swaps the shards in, so no later push overtakes those that wait on this promise.
  private loadLayout(queue: string): Promise<Shard[]> {
    const loading = this.registry.register(queue);
    this.layouts.set(queue, loading);
    loading.then(
      (shards) => this.layouts.set(queue, shards),
      () => this.layouts.delete(queue),
    );
    return loading;
  }

  // No script spans shards, so a trial run looks for conflicts on all of them before any takes a message.
  private async pushAcross(shards: Shard[], group: PushGroup): Promise<string> {
    const places = shards.map((): number[] => []);
    group.messages.forEach(({ id, orderKey }, place) =>
      places[shardIndex(orderKey ?? id, shards.length)].push(place),
    );
    const run = async (trial: boolean): Promise<string> => {
      const verdicts = new Array<string>(group.messages.length);
      await Promise.all(
        places.map(async (own, index) => {
          if (own.length === 0) return;
          const messages = own.map((place) => group.messages[place]);
          const part = await this.pushTo([shards[index]], { ...group, messages, trial });
          own.forEach((place, position) => (verdicts[place] = part[position] ?? Verdict.pushed));
        }),
      );
      return verdicts.join('');
    };
    const rehearsal = group.messages.some(({ mayConflict }) => mayConflict) ? await run(true) : '';
    return rehearsal.includes(Verdict.conflict) ? rehearsal : run(false);
  }

  // An order key may have sent the message to another shard than its id would.
  private async findOnShards<Found>(
    queue: string,
    id: string,
    ask: (shard: Shard) => Promise<Found>,
  ): Promise<Found | undefined> {
    const shards = await this.registry.register(queue);
    const likely = shards[shardIndex(id, shards.length)];
    return (
      (await ask(likely)) ||
      (await Promise.all(shards.filter((shard) => shard !== likely).map(ask))).find(Boolean)
    );
  }
}

function receipt({ id }: Outgoing, verdicts: string, index: number): Receipt {
  if (verdicts[index] === Verdict.conflict) throw new IdConflictError(id, index);
  return { id, duplicate: verdicts[index] === Verdict.duplicate };
}
