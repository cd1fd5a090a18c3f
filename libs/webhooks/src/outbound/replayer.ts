import { randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { Database, QueueRecord, RedisQueueClient } from '#platform';
import { type OutboundReplay, WEBHOOK_CHORES_QUEUE } from '#topology';
import type { Delivery } from '../storage/entities.js';
import { NOW } from '../storage/sql.js';
import { Dispatcher } from './dispatcher.js';

const STEP_ROWS = 1000;
const REVIVE = `UPDATE outbound_deliveries SET status = 'pending', failures = 0, next_attempt_at = ${NOW}`;

/** Makes deliveries due again, each with a fresh retry schedule. */
@Injectable()
export class Replayer {
  constructor(
    private readonly database: Database,
    private readonly dispatcher: Dispatcher,
    private readonly queue: RedisQueueClient,
  ) {}

  /** Gives whether the endpoint has such a delivery. */
  async replayOne(endpoint: number, eventId: string): Promise<boolean> {
    const { affectedRows } = await this.database.query<{ affectedRows: number }>(
      `${REVIVE} WHERE event_id = ? AND endpoint = ?`,
      [eventId, endpoint],
    );
    if (affectedRows > 0) await this.dispatcher.callTurns([endpoint]);
    return affectedRows > 0;
  }

  /** There may be millions, so processors do it in steps. */
  replaySince(endpoint: number, since: Date, onlyMissed: boolean): Promise<void> {
    return this.enqueue({ chore: 'replay', endpoint, since: since.toISOString(), onlyMissed }, randomUUID());
  }

  async step(replay: OutboundReplay, messageId: string): Promise<void> {
    const { endpoint, since, onlyMissed, below = Number.MAX_SAFE_INTEGER } = replay;
    const rows = await this.database.query<Delivery[]>(
      `SELECT seq, created_at FROM outbound_deliveries FORCE INDEX (by_endpoint)
       WHERE endpoint = ? AND seq < ? ORDER BY seq DESC LIMIT ${STEP_ROWS}`,
      [endpoint, below],
    );
    const recent = rows.filter(({ created_at }) => created_at >= new Date(since)).map(({ seq }) => seq);
    if (recent.length === 0) return;
    await this.database.query(
      `${REVIVE} WHERE seq IN (${recent.join()}) ${onlyMissed ? `AND status <> 'succeeded'` : ''}`,
    );
    await this.dispatcher.callTurns([endpoint]);
    if (rows.length < STEP_ROWS) return;
    // The id keeps a redelivered step from starting a second chain.
    const next = Number(rows[STEP_ROWS - 1].seq);
    await this.enqueue({ ...replay, below: next }, `${messageId.split('@')[0]}@${next}`);
  }

  private async enqueue(replay: OutboundReplay, id: string): Promise<void> {
    await this.queue.enqueue(WEBHOOK_CHORES_QUEUE, new QueueRecord(replay, { id }));
  }
}
