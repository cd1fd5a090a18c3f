import { Entity, PrimaryColumn } from 'typeorm';
import { type Database, insertSql } from '#platform';
import type { Payment } from '../../model/payment.entity.js';

/** A payment that was captured for less than its amount. A capture can come long after the payment was indexed. */
@Entity('payment_search_captures')
export class PartialCapture {
  @PrimaryColumn('decimal', { precision: 17, scale: 4 })
  amount!: string;

  @PrimaryColumn('bigint')
  payment_id!: string;
}

/** For the commit that gives these payments their `amount_captured`. */
export function partialCaptureStatements(payments: Payment[]): string[] {
  const rows = payments.flatMap(({ payment_id, amount_captured: amount }) =>
    amount ? { payment_id, amount } : [],
  );
  return rows.length > 0
    ? [`${insertSql(PartialCapture, rows)} ON DUPLICATE KEY UPDATE amount = amount`]
    : [];
}

/** The rows of the payments of which this much was captured. */
export async function capturedWith(database: Database, amount: string): Promise<string[]> {
  const rows = await database.query<PartialCapture[]>(
    'SELECT payment_id FROM payment_search_captures WHERE amount = CAST(? AS DECIMAL(17, 4))',
    [amount],
  );
  return rows.map(({ payment_id }) => payment_id);
}
