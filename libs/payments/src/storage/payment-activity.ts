import { Injectable, Logger, type OnModuleDestroy } from '@nestjs/common';
import { asFlag, Database, Metrics, MonitoringSettings, Setting } from '#platform';
import type { NewPayment } from '../model/new-payment.js';
import type { TimelineEntry } from '../model/timeline.js';
import { countByStatus } from '../totals/index.js';

const LINES_PER_SECOND = 50;
const AWAITING_OUTCOME = ['pending', 'needs_review'];

type Counter = ReturnType<Metrics['counter']>;

export class ActivitySettings {
  @Setting('PRINT_PAYMENTS', asFlag) readonly printPayments: boolean = false;
}

/** Reports what the processor has committed: in the metrics, in the log, and on the terminal if PRINT_PAYMENTS is set. */
@Injectable()
export class PaymentActivity implements OnModuleDestroy {
  private readonly logger = new Logger('Payments');
  private readonly storedTotal: Counter;
  private readonly transitionsTotal: Counter;
  private readonly prints: boolean;
  private readonly debugs: boolean;
  private linesThisSecond = 0;
  private timer?: NodeJS.Timeout;

  constructor(
    settings: ActivitySettings,
    monitoring: MonitoringSettings,
    metrics: Metrics,
    database: Database,
  ) {
    this.prints = settings.printPayments;
    this.debugs = monitoring.logLevel === 'debug';
    this.storedTotal = metrics.counter('paybelt_payments_stored_total', 'Payments stored');
    this.transitionsTotal = metrics.counter('paybelt_payment_transitions_total', 'Changes of status', [
      'status',
    ]);
    metrics.gauge(
      'paybelt_payments_awaiting_outcome',
      'Payments not yet settled',
      ['status'],
      async (gauge) => {
        const counts = await database.run((manager) => countByStatus(manager, AWAITING_OUTCOME), {
          timeout: 2000,
        });
        for (const [status, count] of counts) gauge.set({ status }, count);
      },
    );
  }

  stored(payments: readonly NewPayment[]): void {
    this.storedTotal.inc(payments.length);
    if (!this.prints && !this.debugs) return;
    for (const { id, amount, currency, status } of payments) {
      if (this.debugs) this.logger.debug('Payment stored', { payment_id: id, status });
      this.print(`Stored ${id} ${amount}${currency ? ` ${currency}` : ''} ${status}`);
    }
  }

  recorded(payment_id: string, entries: TimelineEntry[]): void {
    for (const entry of entries) {
      if (entry.type === 'status') {
        const { status } = entry;
        this.transitionsTotal.inc({ status });
        if (status === 'needs_review') this.logger.warn('Payment changed', { payment_id, status });
        else if (this.debugs) this.logger.debug('Payment changed', { payment_id, status });
        this.print(`Payment ${payment_id} is ${status}`);
      } else if (entry.type === 'provider_call' && entry.outcome === 'unknown') {
        const { call, reason } = entry;
        this.logger.log('The provider gave no answer', { payment_id, call, reason });
        this.print(`Payment ${payment_id} got no answer to its ${call}: ${reason}`);
      }
    }
  }

  onModuleDestroy(): void {
    this.endSecond();
  }

  private print(line: string): void {
    if (!this.prints) return;
    this.timer ??= setTimeout(() => this.endSecond(), 1000).unref();
    if (++this.linesThisSecond <= LINES_PER_SECOND) process.stdout.write(`${line}\n`);
  }

  private endSecond(): void {
    const unprinted = this.linesThisSecond - LINES_PER_SECOND;
    if (unprinted > 0) process.stdout.write(`… and ${unprinted} more\n`);
    clearTimeout(this.timer);
    this.timer = undefined;
    this.linesThisSecond = 0;
  }
}
