import { Between, type EntityManager, LessThan } from 'typeorm';
import type { ReceivedWebhook } from '../inbound/webhook-store.js';
import { firstRowsWithin } from '../storage/step-size.js';
import { WebhookEvent } from '../storage/entities.js';
import { names } from './redacted-ids.js';

const SEARCH_ROWS = 2000;

/** A search through the received webhooks, newest first, for those that belong to a redacted payment. */
export interface ErasureState {
  payment: string;
  ids: string[];
  since: number;
  below: string;
}

/** Finds the next webhooks that name one of the payment's ids. After the last step it gives no state. */
export async function searchWebhooks(
  manager: EntityManager,
  state: ErasureState,
): Promise<{ found: ReceivedWebhook[]; next?: ErasureState }> {
  const newest = await manager.find(WebhookEvent, {
    select: { seq: true, bytes: true, received_at: true },
    where: { seq: LessThan(state.below) },
    order: { seq: 'DESC' },
    take: SEARCH_ROWS,
  });
  const rows = firstRowsWithin(newest);
  const oldest = rows.at(-1);
  if (!oldest) return { found: [] };

  const conditions = state.ids.map((_, n) => `LOCATE(:id${n}, body) OR LOCATE(:id${n}, query)`);
  const candidates = await manager
    .createQueryBuilder(WebhookEvent, 'webhook')
    .where({ seq: Between(oldest.seq, rows[0].seq) })
    .andWhere(`(${conditions.join(' OR ')})`, Object.fromEntries(state.ids.map((id, n) => [`id${n}`, id])))
    .getMany();
  const webhooks = candidates
    .filter((row) => state.ids.some((id) => names(row, id)))
    .map((row) => ({ ...row, id: `wh_${row.id.toString('hex')}` }));

  const isLast =
    (rows.length === newest.length && rows.length < SEARCH_ROWS) ||
    rows[0].received_at.getTime() < state.since;
  return { found: webhooks, next: isLast ? undefined : { ...state, below: oldest.seq } };
}
