import { Injectable } from '@nestjs/common';
import { insertSql } from '#platform';
import type { PaymentEvent } from './payment-event.js';
import type { NewPayment } from '../model/new-payment.js';
import { FIRST_PAYMENT_ID } from '../model/payment-hooks.js';
import type { Payment } from '../model/payment.entity.js';
import { changeableFieldsOf } from './changeable-fields.js';
import { ChangeNotifier } from './change-notifier.js';
import { EventLogEntry } from './event-log.entity.js';

export interface NewEvent {
  type: PaymentEvent['type'];
  /** The payment after the change. Its revision becomes the event's sequence, so no two events share one. */
  payment: Payment;
  at: Date;
  /** For a refund's event: the refund as the API shows it, which is then the event's data. */
  refund?: { id: string };
}

/** SQL for the last of the positions that a commit has taken. */
export const LAST_POSITION = '@position';

/** The part of a commit that writes its events. Call `announce` after the commit. */
export interface LogEntries {
  positions: number;
  last: string[];
  onCommitted?: () => void;
}

const MOVE_HEAD = `UPDATE event_log_head SET position = ${LAST_POSITION}`;

/**
 * Writes the event log, in the transaction of each change.
 *
 * Auto-increment numbers are given at the INSERT and not at the commit, so a reader that followed them would skip
 * rows. Positions come from one row that stays locked until the commit.
 */
@Injectable()
export class EventLog {
  private readonly listeners: (() => unknown)[] = [];

  constructor(private readonly notifier: ChangeNotifier) {}

  entriesFor(events: readonly NewEvent[]): LogEntries {
    if (events.length === 0) return { positions: 0, last: [] };
    const entries = events.map(({ type, payment, at, refund }) => ({
      payment_id: payment.payment_id,
      client: payment.client,
      type,
      sequence: payment.revision,
      happened_at: at,
      data: refund ?? changeableFieldsOf(payment),
    }));
    const position = (index: number): string => `${LAST_POSITION} - ${events.length - 1 - index}`;
    return this.toCommit(events.length, insertSql(EventLogEntry, entries, { position }));
  }

  /** One entry stands for all the rows of one INSERT. */
  entryForNewPayments(payments: readonly NewPayment[]): LogEntries {
    const { client } = payments[0];
    const entry = {
      payments: payments.length,
      client: payments.every((payment) => payment.client === client) ? client : null,
    };
    const expressions = { position: () => LAST_POSITION, payment_id: () => FIRST_PAYMENT_ID };
    return this.toCommit(payments.length, insertSql<EventLogEntry>(EventLogEntry, [entry], expressions));
  }

  /** Wakes the requests that wait for these payments or refunds. */
  announce(ids: readonly string[]): void {
    this.notifier.notify(ids);
  }

  /**
   * A hint that the log has grown, given as soon as MySQL has committed, so that a page is read while Redis confirms
   * the commit. A reader must also look now and then, since another processor may die unheard.
   */
  onAppend(listener: () => unknown): void {
    this.listeners.push(listener);
  }

  private toCommit(positions: number, insert: string): LogEntries {
    return {
      positions,
      last: [MOVE_HEAD, insert],
      onCommitted: () => this.listeners.forEach((wake) => wake()),
    };
  }
}
