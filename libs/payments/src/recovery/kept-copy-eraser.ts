import { Injectable } from '@nestjs/common';
import { getMetadataArgsStorage, IsNull, Not } from 'typeorm';
import { Clock, columnSql, Database } from '#platform';
import { EventLogEntry } from '../events/event-log.entity.js';
import { Operation } from '../model/operation.entity.js';
import { PAYMENT_FIELDS } from '../model/payment-fields.js';
import { PaymentHooks } from '../model/payment-hooks.js';
import { acceptedAt, Payment } from '../model/payment.entity.js';
import { TimelineRow } from '../model/timeline-row.entity.js';
import { Commits } from '../storage/commits/commits.js';
import { CopyOverwriter, type PaymentScope } from '../storage/commits/copy-overwriter.js';
import type { RowEdit } from '../storage/commits/overwrite-cells.js';

/** The shards of a Cluster date their payments by clocks of their own. */
const CLOCK_MARGIN_MS = 60_000;

const PERSONAL_COLUMNS = (Object.keys(PAYMENT_FIELDS) as (keyof Payment)[]).filter(
  (name) => PAYMENT_FIELDS[name].personal,
);

/** After an erasure, gives the payment's rows in the kept commits the texts that MySQL has now. */
@Injectable()
export class KeptCopyEraser {
  constructor(
    private readonly database: Database,
    private readonly copies: CopyOverwriter,
    private readonly commits: Commits,
    private readonly clock: Clock,
    hooks: PaymentHooks,
  ) {
    hooks.register({ afterRedact: (payment) => this.erase(payment) });
  }

  private async erase(payment: Payment): Promise<boolean> {
    const { payment_id } = payment;
    const { timeline, events, operations } = await this.database.run(async (manager) => ({
      timeline: await manager.findBy(TimelineRow, { payment_id }),
      events: await manager.findBy(EventLogEntry, { payment_id, data: Not(IsNull()) }),
      operations: await manager.findBy(Operation, { payment_id }),
    }));
    // Each commit that stores or changes a payment names its id.
    await this.copies.overwrite(
      [columnSql(Payment, 'id', payment.id)],
      [
        ...rowEdits(Payment, [payment], ['id', 'payment_id'], PERSONAL_COLUMNS),
        ...rowEdits(TimelineRow, timeline, ['payment_id', 'revision'], ['entry']),
        ...rowEdits(EventLogEntry, events, ['payment_id', 'sequence'], ['data']),
        ...rowEdits(Operation, operations, ['id'], ['reason', 'metadata', 'status_reason']),
      ],
      scopeOf(payment, this.clock.now(), this.commits.sequenceFloor),
    );
    return true;
  }
}

/**
 * Undefined if any copy may name the payment. Once MySQL has lost rows, which a `sequenceFloor` shows, it may have had
 * another row before this one. An adopted row can have no date, or one in the future.
 */
export function scopeOf(payment: Payment, now: number, sequenceFloor: number): PaymentScope | undefined {
  const withinMs = Math.ceil(now + CLOCK_MARGIN_MS - Number(acceptedAt(payment)));
  return sequenceFloor === 0 && withinMs > 0 ? { row: payment.payment_id, withinMs } : undefined;
}

/** For `CopyOverwriter.overwrite`: these rows' values of `columns`, for the rows with the same `key`. */
export function rowEdits<Row extends object>(
  entity: new () => Row,
  rows: readonly Row[],
  key: (keyof Row)[],
  columns: (keyof Row)[],
): RowEdit[] {
  const table = getMetadataArgsStorage().filterTables(entity)[0].name!;
  const literals = (row: Row, names: (keyof Row)[]): Record<string, string> =>
    Object.fromEntries(names.map((name) => [name, columnSql(entity, name, row[name])]));
  return rows.map((row) => ({ table, key: literals(row, key), values: literals(row, columns) }));
}
