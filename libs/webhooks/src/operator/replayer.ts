import { randomBytes } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { type FindOptionsWhere, In, Not } from 'typeorm';
import { EventReader } from '#payments';
import { Clock, ConflictError, Database, NotFoundError, RedisQueueClient } from '#platform';
import { TEST_EVENT_TYPE, typesMatching } from '../endpoints/event-types.js';
import { Delivery, Endpoint, WebhookTask } from '../storage/entities.js';
import { announce } from '../outbound/outbound-channel.js';
import { insertDeliveries } from '../outbound/progress-statements.js';

const STEP_ROWS = 1000;
/** A request takes this many steps itself, so that it can say how many it found. Processors take the rest. */
const STEPS_IN_REQUEST = 10;

/** A replay first goes through the endpoint's deliveries, newest first, and then through the event log. */
export interface ReplayState {
  endpoint: number;
  since: string;
  onlyMissed: boolean;
  /** The deliveries below this number are still to do. Null once all are done. */
  below?: number | null;
  /** The part of the event log that is still to do. */
  log?: { after: string; until: string };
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
    private readonly events: EventReader,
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
    if ((await this.revive({ endpoint: endpoint.seq, event_id: eventId })) === 0) {
      const [event] = await this.events.findByIds([eventId]);
      if (!event) throw new NotFoundError('No event has this id');
      if (!typesMatching(endpoint.event_types).includes(event.type)) {
        throw new ConflictError(`The endpoint does not subscribe to ${event.type}`);
      }
      await this.addMissing(endpoint, [event]);
    }
    announce(this.queue, 'endpoints');
    return { count: 1, more: false };
  }

  /** Includes the events from before the endpoint existed. Those after its cursor are on their way anyway. */
  replaySince(endpoint: Endpoint, since: Date, onlyMissed: boolean): Promise<ReplayResult> {
    requireEnabled(endpoint);
    const log = { after: this.events.cursorAt(since), until: endpoint.event_cursor };
    return this.start({ endpoint: endpoint.seq, since: since.toISOString(), onlyMissed, log });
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
      ? this.stepInLog(endpoint, state)
      : this.stepInDeliveries(state));
    if (count > 0) announce(this.queue, 'endpoints');
    const hasLog = next.log && Number(next.log.after) < Number(next.log.until);
    return next.below !== null || hasLog ? { count, next } : { count };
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

  private async stepInLog(
    endpoint: Endpoint,
    state: ReplayState,
  ): Promise<{ count: number; next: ReplayState }> {
    const { after, until } = state.log!;
    const page = await this.events.read({
      after,
      limit: STEP_ROWS,
      types: typesMatching(endpoint.event_types),
    });
    const count = await this.addMissing(endpoint, page.events);
    return { count, next: { ...state, log: { after: page.hasMore ? page.cursor : until, until } } };
  }

  private async addMissing({ seq }: Endpoint, events: { id: string; type: string }[]): Promise<number> {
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

function requireEnabled({ status }: Endpoint): void {
  if (status !== 'enabled')
    throw new ConflictError('The endpoint is disabled, so nothing was sent: enable it first');
}
