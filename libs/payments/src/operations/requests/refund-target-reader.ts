import { Injectable } from '@nestjs/common';
import { Batcher, columnSql, Database } from '#platform';
import { idFromBytes } from '../../model/payment-id.js';
import { KEY_REUSED } from '../../model/new-payment.js';
import { Payment } from '../../model/payment.entity.js';
import { STATES_PER_BATCH } from '../state/payment-state-reader.js';

/** What the gateway needs of a payment to answer a request for a refund. */
export interface RefundTarget extends Pick<Payment, 'client' | 'provider' | 'currency' | 'amount'> {
  /** The ids of the refunds that hold an idempotency key. */
  refundIds: string[];
}

type Row = Omit<RefundTarget, 'refundIds'> & { id: Buffer; refund: string | null };

/** Concurrent callers share one narrow query, which costs a fraction of reading the payments' whole state. */
@Injectable()
export class RefundTargetReader {
  private readonly reads = new Batcher<string, RefundTarget | undefined>(
    // In an outage, each batch in line would otherwise wait out a time limit of its own.
    (ids, { followsFailure }) => this.readAll(ids, followsFailure ? 250 : undefined),
    { maxItems: STATES_PER_BATCH },
  );

  constructor(private readonly database: Database) {}

  read(paymentId: string): Promise<RefundTarget | undefined> {
    return this.reads.add(paymentId);
  }

  private async readAll(ids: string[], timeout?: number): Promise<(RefundTarget | undefined)[]> {
    const rows = await this.database.query<Row[]>(
      `SELECT p.id, p.client, p.provider, p.currency, p.amount, o.id AS refund FROM payments p FORCE INDEX (by_key)
       LEFT JOIN payment_operations o FORCE INDEX (PRIMARY)
         ON o.payment_id = p.payment_id AND o.kind = 'refund' AND NOT o.status_reason <=> '${KEY_REUSED}'
       WHERE p.id IN (${ids.map((id) => columnSql(Payment, 'id', id)).join()})`,
      [],
      { timeout },
    );
    const targets = new Map<string, RefundTarget>();
    for (const { id: bytes, client, provider, currency, amount, refund } of rows) {
      const id = idFromBytes(bytes);
      let target = targets.get(id);
      if (!target) targets.set(id, (target = { client, provider, currency, amount, refundIds: [] }));
      if (refund !== null) target.refundIds.push(refund);
    }
    return ids.map((id) => targets.get(id));
  }
}
