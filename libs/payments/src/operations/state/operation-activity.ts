import { Injectable, Logger } from '@nestjs/common';
import { Database, Metrics } from '#platform';
import type { TimelineEntry } from '../../model/timeline.js';
import { Operation } from '../../model/operation.entity.js';

const AWAITING_OUTCOME = ['queued', 'pending', 'needs_review'] as const;

/** Reports captures, cancellations, refunds and refused resolutions in the metrics and the log. */
@Injectable()
export class OperationActivity {
  private readonly logger = new Logger('Operations');
  private readonly transitionsTotal: ReturnType<Metrics['counter']>;

  constructor(metrics: Metrics, database: Database) {
    this.transitionsTotal = metrics.counter(
      'paybelt_operation_transitions_total',
      'Changes of status of captures, cancellations and refunds',
      ['kind', 'status'],
    );
    metrics.gauge('paybelt_refunds_awaiting_outcome', 'Refunds not yet settled', ['status'], (gauge) =>
      database.run(
        async (manager) => {
          for (const status of AWAITING_OUTCOME) {
            gauge.set({ status }, await manager.countBy(Operation, { kind: 'refund', status }));
          }
        },
        { timeout: 2000 },
      ),
    );
  }

  recorded(payment_id: string, entries: TimelineEntry[]): void {
    for (const entry of entries) {
      if (entry.type === 'operation') {
        const { kind, id, status } = entry;
        this.transitionsTotal.inc({ kind, status });
        if (status === 'needs_review')
          this.logger.warn('An operation needs review', { payment_id, kind, id });
      } else if (entry.type === 'resolution_refused') {
        this.logger.warn('A resolution was refused', { payment_id, operator: entry.operator });
      }
    }
  }
}
