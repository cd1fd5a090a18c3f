import { Injectable } from '@nestjs/common';
import { LessThan } from 'typeorm';
import { type Binding, Database, RedisQueueClient } from '#platform';
import { PAYMENT_EVENTS_EXCHANGE } from '#topology';
import { EventSubscription } from './event-log.entity.js';
import { EventReader } from './event-reader.js';

/** The row that says where a subscription starts if a processor sees it for the first time. */
const NEW_SUBSCRIPTIONS = '';
/** Allows for the time between noting a checkpoint and Redis measuring the age of a message. */
const CHECKPOINT_SLACK_MS = 2000;
const SET_IF_UNCHANGED = `if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('SET', KEYS[1], ARGV[2]) end`;

/**
 * Each subscription has two cursors on the event log. How far it was sent is kept in Redis, in the slot of its
 * queue, so that the two are lost together. How far it has consumed is kept in MySQL, and takes over after a loss.
 */
@Injectable()
export class SubscriptionCursors {
  /** A position that was committed before this process last read the bindings. */
  private positionAtLastLook = '0';
  private registered = new Map<string, string>();
  private readonly checkpoints = new Map<string, { cursor: string; at: number }>();

  constructor(
    private readonly database: Database,
    private readonly queue: RedisQueueClient,
    private readonly reader: EventReader,
  ) {}

  /** The subscriptions that are bound now, and the head of the log. A new one gets the events from now on. */
  async look(): Promise<{ bindings: Binding[]; head: string }> {
    const head = await this.reader.head();
    const bindings = await this.queue.inspector.bindings(PAYMENT_EVENTS_EXCHANGE);
    const bound = new Map(bindings.map((binding) => [binding.queue, JSON.stringify(binding)]));
    for (const binding of bindings) {
      if (this.registered.get(binding.queue) !== bound.get(binding.queue)) await this.register(binding);
    }
    this.registered = bound;
    this.positionAtLastLook = head;
    return { bindings, head };
  }

  async sentTo(binding: Binding): Promise<string> {
    return (await this.readSent(binding.queue)) ?? this.register(binding);
  }

  /** If the cursor is no longer `from`, Redis has lost data meanwhile, and the events must be sent again. */
  async markSent(queue: string, from: string, to: string): Promise<void> {
    const key = this.keyOf(queue);
    await this.queue.command(key, 'EVAL', SET_IF_UNCHANGED, 1, key, from, to);
  }

  /** Brings MySQL's side up to date. It is called about once a second. */
  async maintain(): Promise<void> {
    // The rows are read first, so that one without a binding cannot be a subscription that is only new.
    const rows = await this.database.run((manager) => manager.find(EventSubscription));
    const { head } = await this.look();
    for (const row of rows) {
      if (row.queue === NEW_SUBSCRIPTIONS) await this.advance(row, head);
      else if (this.registered.has(row.queue)) await this.confirm(row);
      else await this.rebindOrDrop(row);
    }
  }

  /** Resolves to the cursor from which the subscription is to be sent events. */
  private async register(binding: Binding): Promise<string> {
    const { queue } = binding;
    const position = await this.database.run(async (manager) => {
      const [start] = await manager.findBy(EventSubscription, { queue: NEW_SUBSCRIPTIONS });
      const first = String(Math.max(Number(start.position), Number(this.positionAtLastLook)));
      const insert = manager.createQueryBuilder().insert().into(EventSubscription);
      await insert
        .values({ queue, position: first, binding })
        .orUpdate(['binding'])
        .updateEntity(false)
        .execute();
      return (await manager.findOneByOrFail(EventSubscription, { queue })).position;
    });
    await this.command(queue, 'SET', position, 'NX');
    return (await this.readSent(queue)) ?? position;
  }

  /** What was sent before the oldest message that the queue still holds has been consumed. */
  private async confirm(row: EventSubscription): Promise<void> {
    const cursor = await this.readSent(row.queue);
    if (cursor === null || Number(cursor) <= Number(row.position)) return;
    const { waiting, active, delayed, oldestAgeMs } = await this.queue.inspector.stats(row.queue);
    // A queue that was wiped meanwhile looks empty too.
    if (Number(await this.readSent(row.queue)) < Number(cursor))
      return void this.checkpoints.delete(row.queue);

    const checkpoint = this.checkpoints.get(row.queue);
    if (waiting + active + delayed === 0) await this.advance(row, cursor);
    else if (checkpoint) {
      // Elements of a plain list have no age, and neither has a message that waits for a retry.
      const hasAge = !row.binding?.plain && delayed === 0;
      if (!hasAge || oldestAgeMs + CHECKPOINT_SLACK_MS > performance.now() - checkpoint.at) return;
      await this.advance(row, checkpoint.cursor);
    }
    this.checkpoints.set(row.queue, { cursor, at: performance.now() });
  }

  /** A subscription whose cursor is still in Redis was unbound on purpose. Otherwise Redis has lost it. */
  private async rebindOrDrop({ queue, binding }: EventSubscription): Promise<void> {
    if (!binding!.owner && (await this.readSent(queue)) === null) {
      return this.queue.bind(PAYMENT_EVENTS_EXCHANGE, queue, binding!);
    }
    await this.database.run((manager) => manager.delete(EventSubscription, { queue }));
    await this.command(queue, 'DEL');
    this.checkpoints.delete(queue);
  }

  private async advance({ queue, position }: EventSubscription, to: string): Promise<void> {
    if (Number(to) <= Number(position)) return;
    await this.database.run((manager) =>
      manager.update(EventSubscription, { queue, position: LessThan(to) }, { position: to }),
    );
  }

  private readSent(queue: string): Promise<string | null> {
    return this.command<string | null>(queue, 'GET');
  }

  private command<Reply>(queue: string, name: string, ...args: string[]): Promise<Reply> {
    const key = this.keyOf(queue);
    return this.queue.command<Reply>(key, name, key, ...args);
  }

  private keyOf(queue: string): string {
    const list = this.queue.key(queue);
    const hasHashTag = /\{[^}]+\}/.test(list);
    return `${hasHashTag ? list : `{${list}}`}:event-cursor`;
  }
}
