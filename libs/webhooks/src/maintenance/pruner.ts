import { Injectable } from '@nestjs/common';
import { type EntityManager, In, MoreThan } from 'typeorm';
import { BackgroundTasks, Clock, Database, type PassResult } from '#platform';
import type { ReplayState } from '../operator/replayer.js';
import {
  Attempt,
  Delivery,
  type DeliveryStatus,
  Endpoint,
  WebhookEvent,
  WebhookTask,
} from '../storage/entities.js';
import { WebhookSettings } from '../inbound/webhook-settings.js';
import { firstRowsWithin } from '../storage/step-size.js';

const STEP_ROWS = 500;
const PRUNE_EVERY_MS = 600_000;
const DAY_MS = 86_400_000;
const OLDEST = { order: { seq: 'ASC' }, take: STEP_ROWS } as const;

/**
 * Deletes old webhooks, finished deliveries and attempts, in steps too small to hold anything else up. Each step
 * looks only at the first rows of an index, because a search for old rows would read the table when there are none.
 */
@Injectable()
export class Pruner {
  /** The old webhooks up to this number are still needed, so the steps of this run go on after it. */
  private keptThrough = '0';

  constructor(
    private readonly database: Database,
    private readonly settings: WebhookSettings,
    private readonly clock: Clock,
    tasks: BackgroundTasks,
  ) {
    tasks.add('delete old webhooks and deliveries', () => this.step(), { everyMs: PRUNE_EVERY_MS });
  }

  /** Takes one step in each table. */
  private async step(): Promise<PassResult> {
    const cutoff = new Date(this.clock.now() - this.settings.retentionDays * DAY_MS);
    const endpoints = await this.database.run((manager) => manager.find(Endpoint));
    const replays = await this.database.run((manager) => manager.findBy(WebhookTask, { kind: 'replay' }));
    const steps = [pruneAttempts];
    // A replay may be about to make a delivery of any webhook.
    if (replays.length === 0) steps.push((manager) => this.pruneWebhooks(manager, cutoff, endpoints));
    for (const { seq, status } of endpoints) {
      if (status === 'deleted') {
        steps.push((manager) => removeEndpoint(manager, seq));
        continue;
      }
      steps.push((manager) => pruneDeliveries(manager, cutoff, seq, 'succeeded'));
      // Enabling an endpoint sends its failed deliveries, so they stay until that is done.
      const isReplaying = replays.some(({ state }) => (state as ReplayState).endpoint === seq);
      if (status === 'enabled' && !isReplaying)
        steps.push((manager) => pruneDeliveries(manager, cutoff, seq, 'failed'));
    }
    let hasMore = false;
    for (const step of steps) if (await this.database.run((manager) => step(manager, cutoff))) hasMore = true;
    if (!hasMore) this.keptThrough = '0';
    return hasMore ? 'more' : 'done';
  }

  /** Spares each webhook that an endpoint has not read yet, or whose delivery is still to be sent. */
  private async pruneWebhooks(manager: EntityManager, cutoff: Date, endpoints: Endpoint[]): Promise<boolean> {
    const live = endpoints.filter(({ status }) => status !== 'deleted');
    const readByAll = Math.min(
      ...live.flatMap((each) => (each.webhook_topics ? Number(each.webhook_cursor) : [])),
    );
    const oldest = await manager.find(WebhookEvent, {
      select: { seq: true, id: true, bytes: true, received_at: true },
      where: { seq: MoreThan(this.keptThrough) },
      ...OLDEST,
    });
    const expired = oldest.filter(({ seq, received_at }) => received_at < cutoff && Number(seq) <= readByAll);
    const rows = firstRowsWithin(expired).map(({ seq, id }) => ({ seq, id: `wh_${id.toString('hex')}` }));
    if (rows.length === 0) return false;

    const deliveries = await manager.findBy(Delivery, { event_id: In(rows.map(({ id }) => id)) });
    const isOwed = ({ endpoint, status }: Delivery): boolean =>
      live.some(
        (each) =>
          each.seq === endpoint &&
          (status === 'pending' || (status === 'failed' && each.status === 'disabled')),
      );
    const owed = new Set(deliveries.filter(isOwed).map(({ event_id }) => event_id));
    await deleteRows(
      manager,
      WebhookEvent,
      rows.filter(({ id }) => !owed.has(id)),
    );
    this.keptThrough = rows.at(-1)!.seq;
    return true;
  }
}

async function pruneAttempts(manager: EntityManager, cutoff: Date): Promise<boolean> {
  const oldest = await manager.find(Attempt, { select: { seq: true, started_at: true }, ...OLDEST });
  return deleteRows(
    manager,
    Attempt,
    oldest.filter(({ started_at }) => started_at < cutoff),
  );
}

async function pruneDeliveries(
  manager: EntityManager,
  cutoff: Date,
  endpoint: number,
  status: DeliveryStatus,
): Promise<boolean> {
  const oldest = await manager
    .createQueryBuilder(Delivery, 'd')
    .select(['d.seq', 'd.created_at'])
    .useIndex('by_due')
    .where({ endpoint, status })
    .orderBy({ 'd.next_attempt_at': 'ASC', 'd.seq': 'ASC' })
    .limit(STEP_ROWS)
    .getMany();
  // The status is checked again, because a replay may have revived a row since.
  return deleteRows(
    manager,
    Delivery,
    oldest.filter(({ created_at }) => created_at < cutoff),
    { status },
  );
}

async function removeEndpoint(manager: EntityManager, endpoint: number): Promise<boolean> {
  for (const entity of [Attempt, Delivery]) {
    const rows = await manager.find<Attempt | Delivery>(entity, {
      select: { seq: true },
      where: { endpoint },
      take: STEP_ROWS,
    });
    if (await deleteRows(manager, entity, rows)) return true;
  }
  await manager.delete(Endpoint, { seq: endpoint });
  return false;
}

/** Resolves to whether there were so many rows that more are likely to follow. */
async function deleteRows(
  manager: EntityManager,
  entity: new () => object,
  rows: { seq: string }[],
  condition = {},
): Promise<boolean> {
  if (rows.length > 0) await manager.delete(entity, { seq: In(rows.map(({ seq }) => seq)), ...condition });
  return rows.length > STEP_ROWS / 2;
}
