import type { EntityManager } from 'typeorm';
import type { Binding, RedisQueueClient } from '#platform';
import type { EventSubscription } from './event-log.entity.js';
import type { PublishedLog } from './published-log.js';
import { SentMarks } from './sent-marks.js';

/** The row that says where a subscription starts if a processor sees it for the first time. */
const NEW_SUBSCRIPTIONS = '';
/** Allows for the time between noting a checkpoint and Redis measuring the age of a message. */
const CHECKPOINT_SLACK_MS = 2000;
/** An unbind removes the exchange's binding first, and the queue's own note of it within this time. */
const UNBIND_MS = 500;

/**
 * Each subscription's row has two cursors on the log: how far it was sent, and how far it has consumed. When Redis
 * has lost messages, the first goes back to the second. Every method needs the publisher's lock on `manager`.
 */
export class SubscriptionCursors {
  /** By queue: since when its binding is missing although the queue's own note has it. */
  private readonly missingSince = new Map<string, number>();
  private readonly marks: SentMarks;

  constructor(
    private readonly queue: RedisQueueClient,
    private readonly log: PublishedLog,
  ) {
    this.marks = new SentMarks(queue, log.name);
  }

  /** The row of each binding. A new one starts no earlier than `newFrom`, a position from before it was bound. */
  async read(manager: EntityManager, bindings: Binding[], newFrom: string): Promise<EventSubscription[]> {
    const rows = await manager.find(this.log.subscriptions);
    const start = later(rows.find(({ queue }) => queue === NEW_SUBSCRIPTIONS)!.position, newFrom);
    return Promise.all(
      bindings.map(async (binding) => {
        const row = rows.find(({ queue }) => queue === binding.queue);
        if (!row) return this.add(manager, binding, start);
        if (JSON.stringify(row.binding) !== JSON.stringify(binding))
          await this.update(manager, row, { binding });
        await this.followMarks(manager, row);
        return row;
      }),
    );
  }

  /** Runs `send`, and moves the cursor to `to` unless Redis refused the page or may have lost it. False if refused. */
  async advance(
    manager: EntityManager,
    row: EventSubscription,
    to: string,
    send: () => Promise<boolean>,
  ): Promise<boolean> {
    const servers = await this.marks.servers(row.queue);
    if (!(await send())) return false;
    const isMarked = to !== row.sent && (await this.marks.move(row.queue, { from: row.sent, to, servers }));
    if (isMarked) await this.update(manager, row, { sent: to });
    return true;
  }

  /** `head` was read before `bindings`, so a subscription that is bound later misses nothing if it starts there. */
  async maintain(manager: EntityManager, bindings: Binding[], head: string): Promise<void> {
    const bound = new Set(bindings.map(({ queue }) => queue));
    for (const queue of bound) this.missingSince.delete(queue);
    for (const row of await manager.find(this.log.subscriptions)) {
      if (bound.has(row.queue)) await this.noteConsumed(manager, row);
      else if (row.queue !== NEW_SUBSCRIPTIONS) await this.rebindOrDrop(manager, row);
      else if (Number(head) > Number(row.position)) await this.update(manager, row, { position: head });
    }
  }

  private async add(manager: EntityManager, binding: Binding, start: string): Promise<EventSubscription> {
    const { queue } = binding;
    // A restore can take away the row of a subscription that Redis still has.
    const position = String((await this.marks.lowest(queue)) ?? start);
    const row = { queue, binding, position, sent: position, checkpoint: null, checkpoint_at: null };
    await this.marks.set(queue, position);
    await manager.insert(this.log.subscriptions, row);
    return row;
  }

  /** The marks are behind `sent` if Redis has lost messages, and ahead of it if MySQL has lost the row's update. */
  private async followMarks(manager: EntityManager, row: EventSubscription): Promise<void> {
    const mark = await this.marks.lowest(row.queue);
    if (mark === Number(row.sent)) return;
    const sent = later(row.position, String(mark ?? 0));
    // Messages that are sent again look young, so the checkpoint would pass for consumed.
    await this.update(manager, row, { sent, checkpoint: null });
    // A Cluster can lose the queue's server and keep the exchange's. The queue takes nothing until it is bound again.
    if (mark === undefined && !row.binding!.owner)
      await this.queue.bind(this.log.exchange, row.queue, row.binding!);
    await this.marks.set(row.queue, sent);
  }

  /** An empty queue has consumed all. A busy one has consumed a checkpoint that is older than its oldest message. */
  private async noteConsumed(manager: EntityManager, row: EventSubscription): Promise<void> {
    const { queue, sent, checkpoint, checkpoint_at } = row;
    if (Number(sent) <= Number(row.position)) return;
    const now = await this.queue.now(queue);
    const { waiting, active, delayed, oldestAgeMs } = await this.queue.inspector.stats(queue);
    // A queue that was wiped just now looks empty too.
    if ((await this.marks.lowest(queue)) !== Number(sent)) return;
    if (waiting + active + delayed === 0)
      return this.update(manager, row, { position: sent, checkpoint: null });

    const next = { checkpoint: sent, checkpoint_at: new Date(now) };
    if (checkpoint === null) return this.update(manager, row, next);
    // Elements of a plain list have no age, and neither has a message that waits for a retry.
    const hasAge = !row.binding!.plain && delayed === 0;
    if (!hasAge || oldestAgeMs + CHECKPOINT_SLACK_MS > now - +checkpoint_at!) return;
    await this.update(manager, row, { ...next, position: checkpoint });
  }

  /** A subscription was unbound on purpose if Redis still has its marks, and its queue has no note of the binding. */
  private async rebindOrDrop(manager: EntityManager, { queue, binding }: EventSubscription): Promise<void> {
    const { exchange, subscriptions } = this.log;
    if (!binding!.owner) {
      if ((await this.marks.lowest(queue)) === undefined) return this.queue.bind(exchange, queue, binding!);
      if ((await this.queue.inspector.exchangesOf(queue)).includes(exchange)) {
        const since = this.missingSince.get(queue) ?? performance.now();
        this.missingSince.set(queue, since);
        return performance.now() - since > UNBIND_MS ? this.queue.bind(exchange, queue, binding!) : undefined;
      }
    }
    this.missingSince.delete(queue);
    await manager.delete(subscriptions, { queue });
    await this.marks.delete(queue);
  }

  private async update(
    manager: EntityManager,
    row: EventSubscription,
    fields: Partial<EventSubscription>,
  ): Promise<void> {
    await manager.update(this.log.subscriptions, { queue: row.queue }, fields);
    Object.assign(row, fields);
  }
}

function later(a: string, b: string): string {
  return Number(a) > Number(b) ? a : b;
}
