import { Injectable } from '@nestjs/common';
import { Database, Settings } from '#platform';
import type { Endpoint } from './entities.js';
import { NOW } from './sql.js';

const STEP_ROWS = 500;
const STEP_BYTES = 64 * 2 ** 20;

/** Deletes old webhooks, finished deliveries and attempts, in steps too small to hold anything else up. */
@Injectable()
export class Pruner {
  private readonly cutoff: string;

  constructor(
    private readonly database: Database,
    settings: Settings,
  ) {
    const days = settings.integer('WEBHOOK_RETENTION_DAYS', { default: 30, max: 36_500 });
    this.cutoff = `${NOW} - INTERVAL ${days} DAY`;
  }

  /** One step in each table. Gives whether more may be left. */
  async step(): Promise<boolean> {
    const more = [
      await this.deleteOldest('webhook_events', `bytes, received_at < ${this.cutoff}`, 'ORDER BY seq'),
      await this.deleteOldest('outbound_attempts', `started_at < ${this.cutoff}`, 'ORDER BY seq'),
    ];
    const endpoints = await this.database.query<Endpoint[]>('SELECT seq, status FROM outbound_endpoints');
    for (const { seq, status } of endpoints) {
      if (status === 'deleted') more.push(await this.removeEndpoint(seq));
      else more.push(await this.deleteFinished(seq, 'succeeded'), await this.deleteFinished(seq, 'failed'));
    }
    return more.includes(true);
  }

  private deleteFinished(endpoint: number, status: string): Promise<boolean> {
    return this.deleteOldest(
      'outbound_deliveries',
      `created_at < ${this.cutoff}`,
      `FORCE INDEX (by_due) WHERE endpoint = ${endpoint} AND status = '${status}' ORDER BY next_attempt_at, seq`,
      `status = '${status}'`,
    );
  }

  private async removeEndpoint(endpoint: number): Promise<boolean> {
    for (const table of ['outbound_attempts', 'outbound_deliveries']) {
      if (await this.deleteOldest(table, 'TRUE', `WHERE endpoint = ${endpoint}`)) return true;
    }
    await this.database.query('DELETE FROM outbound_endpoints WHERE seq = ?', [endpoint]);
    return false;
  }

  /** Looks only at the first rows of an index: a search for old rows would read the table when there are none. */
  private async deleteOldest(table: string, isOld: string, order: string, still = 'TRUE'): Promise<boolean> {
    const rows = await this.database.query<{ seq: string; bytes?: number; expired: number | string }[]>(
      `SELECT seq, ${isOld} AS expired FROM ${table} ${order} LIMIT ${STEP_ROWS}`,
    );
    const doomed = [];
    let bytes = 0;
    for (const row of rows.filter(({ expired }) => Number(expired))) {
      doomed.push(row.seq);
      bytes += row.bytes ?? 0;
      if (bytes > STEP_BYTES) break;
    }
    if (doomed.length === 0) return false;
    await this.database.query(`DELETE FROM ${table} WHERE seq IN (${doomed.join()}) AND ${still}`);
    return doomed.length > STEP_ROWS / 2 || bytes > STEP_BYTES;
  }
}
