import { randomBytes } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { type FindOptionsWhere, In, Not } from 'typeorm';
import { Clock, ConflictError, Database, NotFoundError, RedisQueueClient } from '#platform';
import { TEST_EVENT_TYPE } from '../endpoints/event-types.js';
import { Delivery, Endpoint, WebhookTask } from '../storage/entities.js';
import { WEBHOOK_ID } from '../inbound/identity.js';
import { WebhookReader } from '../inbound/webhook-reader.js';
import type { Feed, Message } from '../outbound/feed.js';
import { Feeds, PAGE_SIZE } from '../outbound/feeds.js';
import { announce } from '../outbound/outbound-channel.js';
import { insertDeliveries } from '../outbound/progress-statements.js';

const STEP_ROWS = 1000;
/** A request takes this many steps itself, so that it can say how many it found. Processors take the rest. */
const STEPS_IN_REQUEST = 10;

interface Range {
  after: string;
  until: string;
}

/** A replay first goes through the endpoint's deliveries, newest first, and then through each feed. */
export interface ReplayState {
  endpoint: number;
  since: string;
  onlyMissed: boolean;
  /** The deliveries below this number are still to do. Null once all are done. */
  below?: number | null;
  /** The part of the event log that is still to do. */
  log?: Range;
  /** The same of the received webhooks. */
  webhooks?: Range;
}

export interface ReplayResult {
  /** The deliveries that were made due. */
  count: number;
  /** Whether the replay goes on in the background, and may find more. */
  more: boolean;
}

/** Makes deliveries due, each with a fresh retry schedule. */
@Injectable()
export class Replayer {
  constructor(
    private readonly database: Database,
    private readonly feeds: Feeds,
    private readonly received: WebhookReader,
    private readonly queue: RedisQueueClient,
    private readonly clock: Clock,
  ) {}

  /** Resolves to the event's id. */
  async sendTest(endpoint: Endpoint): Promise<string> {
    requireEnabled(endpoint);
    const [event_id, type, now] = [
      `evt_test_${randomBytes(12).toString('hex')}`,
      TEST_EVENT_TYPE,
      this.clock.date(),
    ];
    const body = JSON.stringify({ type, timestamp: now, sequence: 0, data: { endpoint_id: endpoint.id } });
    await this.database.query(insertDeliveries(endpoint.seq, [{ event_id, event_type: type, body }], now));
    announce(this.queue, 'endpoints');
    return event_id;
  }

  async replayOne(endpoint: Endpoint, eventId: string): Promise<ReplayResult> {
    requireEnabled(endpoint);
    if (WEBHOOK_ID.test(eventId)) await this.received.getUnredacted(eventId, 0);
    if ((await this.revive({ endpoint: endpoint.seq, event_id: eventId })) === 0) {
      const feed = WEBHOOK_ID.test(eventId) ? this.feeds.webhooks : this.feeds.events;
      const [message] = await feed.find([eventId]);
      if (!message) throw new NotFoundError('No event, and no webhook that can be forwarded, has this id');
      if (!feed.selectionOf(endpoint)?.matches(message.type)) {
        throw new ConflictError(`The endpoint does not subscribe to ${message.type}`);
      }
      await this.addMissing(endpoint, [message]);
    }
    announce(this.queue, 'endpoints');
    return { count: 1, more: false };
  }

  /** Includes what came before the endpoint existed. What lies after its cursors is on their way anyway. */
  async replaySince(endpoint: Endpoint, since: Date, onlyMissed: boolean): Promise<ReplayResult> {
    requireEnabled(endpoint);
    const rangeOf = async (feed: Feed): Promise<Range | undefined> =>
      feed.selectionOf(endpoint) && rest(await feed.cursorAt(since), endpoint[feed.cursorColumn]);
    const [log, webhooks] = [await rangeOf(this.feeds.events), await rangeOf(this.feeds.webhooks)];
    return this.start({ endpoint: endpoint.seq, since: since.toISOString(), onlyMissed, log, webhooks });
  }

  /** Makes all pending and failed deliveries due. */
  replayMissed(endpoint: Endpoint): Promise<ReplayResult> {
    return this.start({ endpoint: endpoint.seq, since: new Date(0).toISOString(), onlyMissed: true });
  }

  /** `next` is absent after the last step. */
  async step(state: ReplayState): Promise<{ count: number; next?: ReplayState }> {
    const endpoint = await this.database.run((manager) =>
      manager.findOneBy(Endpoint, { seq: state.endpoint }),
    );
    if (!endpoint || endpoint.status === 'deleted') return { count: 0 };
    const { count, next } = await (state.below === null
      ? this.stepInFeed(endpoint, state)
      : this.stepInDeliveries(state));
    if (count > 0) announce(this.queue, 'endpoints');
    return next.below !== null || next.log || next.webhooks ? { count, next } : { count };
  }

  private async start(first: ReplayState): Promise<ReplayResult> {
    let [count, state] = [0, first as ReplayState | undefined];
    for (let steps = 0; state && steps < STEPS_IN_REQUEST; steps++) {
      const step = await this.step(state);
      count += step.count;
      state = step.next;
    }
    if (state) await this.database.run((manager) => manager.insert(WebhookTask, { kind: 'replay', state }));
    return { count, more: state !== undefined };
  }

  private async stepInDeliveries(state: ReplayState): Promise<{ count: number; next: ReplayState }> {
    const rows = await this.database.run((manager) =>
      manager
        .createQueryBuilder(Delivery, 'delivery')
        .select(['delivery.seq', 'delivery.created_at'])
        .useIndex('by_endpoint')
        .where({ endpoint: state.endpoint })
        .andWhere('delivery.seq < :below', { below: state.below ?? Number.MAX_SAFE_INTEGER })
        .orderBy('delivery.seq', 'DESC')
        .limit(STEP_ROWS)
        .getMany(),
    );
    const recent = rows.filter(({ created_at }) => created_at >= new Date(state.since)).map(({ seq }) => seq);
    const missed = state.onlyMissed && { status: Not('succeeded' as const) };
    const count = recent.length > 0 ? await this.revive({ seq: In(recent), ...missed }) : 0;
    const below = recent.length > 0 && rows.length === STEP_ROWS ? Number(rows[STEP_ROWS - 1].seq) : null;
    return { count, next: { ...state, below } };
  }

  private async stepInFeed(
    endpoint: Endpoint,
    state: ReplayState,
  ): Promise<{ count: number; next: ReplayState }> {
    const [part, feed] = state.log
      ? (['log', this.feeds.events] as const)
      : (['webhooks', this.feeds.webhooks] as const);
    const [range, selection] = [state[part], feed.selectionOf(endpoint)];
    if (!range || !selection) return { count: 0, next: { ...state, [part]: undefined } };
    const { messages, cursor, hasMore } = await feed.read(range.after, 2 * PAGE_SIZE, selection.filter);
    const count = await this.addMissing(
      endpoint,
      messages.filter(({ type }) => selection.matches(type)),
    );
    return { count, next: { ...state, [part]: hasMore ? rest(cursor, range.until) : undefined } };
  }

  private async addMissing({ seq }: Endpoint, events: Message[]): Promise<number> {
    if (events.length === 0) return 0;
    const now = this.clock.date();
    return this.database.run(async (manager) => {
      const where = { endpoint: seq, event_id: In(events.map(({ id }) => id)) };
      const known = new Set(
        (await manager.find(Delivery, { select: { event_id: true }, where })).map((row) => row.event_id),
      );
      const missing = events
        .filter(({ id }) => !known.has(id))
        .map(({ id, type }) => ({ event_id: id, event_type: type }));
      if (missing.length > 0) await manager.query(insertDeliveries(seq, missing, now));
      return missing.length;
    });
  }

  private async revive(where: FindOptionsWhere<Delivery>): Promise<number> {
    const due = { status: 'pending', failures: 0, next_attempt_at: this.clock.date() } as const;
    const { affected = 0 } = await this.database.run((manager) => manager.update(Delivery, where, due));
    return affected;
  }
}

/** Undefined if nothing is left. */
function rest(after: string, until: string): Range | undefined {
  return Number(after) < Number(until) ? { after, until } : undefined;
}

function requireEnabled({ status }: Endpoint): void {
  if (status !== 'enabled')
    throw new ConflictError('The endpoint is disabled, so nothing was sent: enable it first');
}
