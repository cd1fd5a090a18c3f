import { Injectable } from '@nestjs/common';
import { In } from 'typeorm';
import { Database, hydrate, Metrics, sqlValue } from '#platform';
import { Delivery, Endpoint } from '../storage/entities.js';
import type { Outgoing } from './call-queue.js';
import { jsonContent } from './event-body.js';
import { Feeds } from './feeds.js';
import { nextAttemptDelay, type Progress, progressStatements } from './progress-statements.js';
import { isSuccess } from './webhook-http-client.js';

export type DueRow = Pick<Delivery, 'event_id' | 'event_type' | 'failures' | 'body'>;

/** The SQL of an endpoint's worker. */
@Injectable()
export class DeliveryStore {
  private readonly durations;
  private readonly exhausted;

  constructor(
    private readonly database: Database,
    private readonly feeds: Feeds,
    metrics: Metrics,
  ) {
    this.durations = metrics.histogram(
      'paybelt_outbound_attempt_duration_seconds',
      'Calls to endpoints',
      ['outcome'],
      [0.01, 0.05, 0.25, 1, 5, 15],
    );
    this.exhausted = metrics.counter(
      'paybelt_outbound_deliveries_failed_total',
      'Deliveries with no retry left',
    );
  }

  /**
   * Saves progress, then reads the due deliveries, less those whose event ids are `held`, and the endpoint. It takes one
   * round trip, so a processor that freezes holds no lock.
   */
  async saveAndFetch(
    progress: Progress,
    held: string[],
    limit: number,
  ): Promise<{ endpoint?: Endpoint; due: DueRow[] }> {
    const {
      endpoint: { seq },
      now,
    } = progress;
    const writes = progressStatements(progress);
    const statements = [
      ...(writes.length > 0 ? ['START TRANSACTION', ...writes, 'COMMIT'] : []),
      `SELECT event_id, event_type, failures, body FROM outbound_deliveries FORCE INDEX (by_due)
       WHERE endpoint = ${seq} AND status = 'pending' AND next_attempt_at <= ${sqlValue(now)}
       ${held.length > 0 ? `AND event_id NOT IN (${sqlValue(held)})` : ''}
       ORDER BY next_attempt_at, seq LIMIT ${limit}`,
      // It is read last, so that no delivery goes to where the endpoint pointed before a change that came first.
      `SELECT * FROM outbound_endpoints WHERE seq = ${seq}`,
    ];
    return this.database.run(async (manager) => {
      const results = await manager.query<unknown[]>(statements.join(';'));
      const [due, rows] = results.slice(-2) as [DueRow[], Record<string, unknown>[]];
      this.count(progress);
      return { endpoint: hydrate(manager, Endpoint, rows).at(0), due };
    });
  }

  /** Fails each delivery that can never be sent: its webhook was erased, or its payment was deleted by hand. */
  async withContents(endpoint: number, rows: DueRow[]): Promise<Outgoing[]> {
    const ids = rows.filter(({ body }) => body === '').map(({ event_id }) => event_id);
    const contents = new Map((await this.feeds.find(ids)).map(({ id, content }) => [id, content]));
    const missing = ids.filter((id) => !contents.has(id));
    if (missing.length > 0) {
      await this.database.run((manager) =>
        manager.update(
          Delivery,
          { endpoint, event_id: In(missing) },
          { status: 'failed', next_attempt_at: null },
        ),
      );
      this.exhausted.inc(missing.length);
    }
    return rows.flatMap(({ event_id, event_type, failures, body }) => {
      const content = body ? jsonContent(body) : contents.get(event_id);
      return content ? { event_id, event_type, failures, content, row: 'saved' } : [];
    });
  }

  private count(progress: Progress): void {
    for (const delivery of progress.attempted) {
      const succeeded = isSuccess(delivery.outcome.statusCode);
      this.durations.observe(
        { outcome: succeeded ? 'succeeded' : 'failed' },
        delivery.outcome.durationMs / 1000,
      );
      if (!succeeded && nextAttemptDelay(progress, delivery) === null) this.exhausted.inc();
    }
  }
}
