import { Injectable } from '@nestjs/common';
import { In, LessThan } from 'typeorm';
import { Clock, Database, RedisQueueClient, StatusChecks, type SystemProblem } from '#platform';
import { Operation } from '../model/operation.entity.js';
import { Providers } from '../providers/providers.js';
import { failureKey } from './runner/provider-calls.js';

const OVERDUE_MINUTES = 10;
const MOST_ORDERS_NAMED = 10;

/** Tells the gateway's status about providers that take no calls, operations that do not move, and orders paid twice. */
@Injectable()
export class OperationChecks {
  constructor(
    private readonly database: Database,
    private readonly queue: RedisQueueClient,
    private readonly providers: Providers,
    private readonly clock: Clock,
    checks: StatusChecks,
  ) {
    checks.add(() => this.failingProviders());
    checks.add(() => this.overdueOperations());
    checks.add(() => this.operationsInReview());
    checks.add(() => this.ordersPaidTwice());
  }

  private async failingProviders(): Promise<SystemProblem[]> {
    const problems: SystemProblem[] = [];
    for (const { name } of this.providers.all) {
      const key = this.queue.key(failureKey(name));
      const cause = await this.queue.command<string | null>(key, 'GET', key);
      if (cause === null) continue;
      problems.push({
        kind: 'provider_refuses',
        severity: 'critical',
        summary: `The provider ${name} takes no calls.`,
        detail: `The last one ended as ${cause}. Its payments and refunds wait, and go on by themselves. Check its credentials and its own status.`,
      });
    }
    return problems;
  }

  private overdueOperations(): Promise<SystemProblem[]> {
    const due_at = LessThan(new Date(this.clock.now() - OVERDUE_MINUTES * 60_000));
    return this.database.run(async (manager) => {
      const problems: SystemProblem[] = [];
      // A provider that has been taken out of the settings may still have open operations.
      const rows = await manager.query<{ provider: string | null }[]>(
        'SELECT DISTINCT provider FROM payment_operations',
      );
      for (const { provider } of rows) {
        if (provider === null || !(await manager.existsBy(Operation, { provider, due_at }))) continue;
        problems.push({
          kind: 'operations_overdue',
          severity: 'critical',
          summary: `Calls to ${provider} are over ${OVERDUE_MINUTES} minutes late.`,
          detail: `Check that a processor has this provider, and that the queue charges.${provider} is not paused, has no dead letters and keeps up.`,
        });
      }
      return problems;
    });
  }

  /** A capture, a completion or a cancellation that needs review puts its charge there too. */
  private async operationsInReview(): Promise<SystemProblem[]> {
    const where = { kind: In(['charge', 'refund']), status: 'needs_review' } as const;
    if (!(await this.database.run((manager) => manager.existsBy(Operation, where)))) return [];
    return [
      {
        kind: 'needs_review',
        severity: 'warning',
        summary: 'Payments or refunds need review.',
        detail:
          'Their checks have ended with no outcome. Look each up at its provider, and re-check or resolve it.',
      },
    ];
  }

  private async ordersPaidTwice(): Promise<SystemProblem[]> {
    const orders = await this.database.query<{ ids: string }[]>(
      `SELECT GROUP_CONCAT(CONCAT('pay_', LOWER(HEX(p.id))) ORDER BY a.attempt SEPARATOR ' and ') AS ids
       FROM (SELECT DISTINCT order_key FROM order_attempts WHERE succeeded_late = 1) late
       JOIN order_attempts a ON a.order_key = late.order_key JOIN payments p ON p.payment_id = a.payment_id
       WHERE p.status IN ('succeeded', 'recorded') AND p.amount_refunded < COALESCE(p.amount_captured, p.amount)
       GROUP BY a.order_key HAVING COUNT(*) > 1 LIMIT ${MOST_ORDERS_NAMED}`,
    );
    if (orders.length === 0) return [];
    return [
      {
        kind: 'order_paid_twice',
        severity: 'warning',
        summary: 'An order has been paid twice.',
        detail: `A payment succeeded after it had been closed. Refund one of each in full: ${orders.map(({ ids }) => ids).join('; ')}.`,
      },
    ];
  }
}
