import { type EntityManager, In } from 'typeorm';
import { canonicalAmount } from '../model/money.js';
import { Operation } from '../model/operation.entity.js';
import { adoptedId } from './adopted-id.js';
import { parseId } from '../model/payment-id.js';
import { Payment } from '../model/payment.entity.js';
import {
  compareCharge,
  compareDispute,
  compareRefund,
  type Difference,
  holdsMoney,
  type ListedRecord,
} from './differences.js';

export interface RecordDifference {
  difference: Difference;
  /** With the id of its payment, if that is known. */
  record: ListedRecord;
}

/** Compares a provider's records with the stored rows, a batch at a time and in any order. */
export class RecordComparison {
  /** Whether a refund that was left out seemed to have no row. */
  mayLackRefund = false;
  private readonly found: RecordDifference[] = [];
  /** The refunds and disputes whose payment has no row. Whether a repair brings it back is known only after the last charge. */
  private readonly orphans: ListedRecord[] = [];
  /** For each payment that does not know its charge yet, a charge that holds its money. */
  private readonly paidBy = new Map<string, string>();

  constructor(
    private readonly provider: string,
    /** A row that changed after this time may be newer than the provider's record, and is left out. */
    private readonly listedAt: Date,
    /** Whether a charge that was made outside Paybelt is to get a row. */
    private readonly adopts = false,
  ) {}

  async add(manager: EntityManager, listed: ListedRecord[]): Promise<void> {
    const records = listed.map((record) => ({
      ...record,
      amount: canonicalAmount(record.amount),
      paymentId: parseId(record.paymentId ?? ''),
      ...(record.kind === 'charge' &&
        record.amountCaptured && { amountCaptured: canonicalAmount(record.amountCaptured) }),
    }));
    const payments = await this.paymentsOf(manager, records);
    const refunds = await manager.findBy(Operation, {
      payment_id: In(
        records.flatMap((record, place) => (record.kind === 'refund' && payments[place]?.payment_id) || []),
      ),
      kind: 'refund',
    });
    for (const [place, record] of records.entries()) {
      const payment = payments[place];
      record.paymentId = payment?.id ?? record.paymentId;
      if (record.kind === 'charge') {
        if (this.adopts && holdsMoney(record))
          record.paymentId ??= adoptedId(this.provider, record.providerId);
        if (!payment || !this.isNewer(payment)) this.addCharge(record, payment);
      } else if (!payment) this.orphans.push(record);
      else if (record.kind === 'dispute') {
        if (!this.isNewer(payment)) this.note(record, compareDispute(record, payment, this.listedAt, false));
      } else {
        const own = refunds.filter(({ payment_id }) => payment_id === payment.payment_id);
        const finding = compareRefund(record, payment, own, false);
        if (![payment, ...own].some((row) => this.isNewer(row))) this.note(record, finding);
        else this.mayLackRefund ||= finding?.problem === 'missing_in_paybelt';
      }
    }
  }

  finish(): RecordDifference[] {
    // Beside a charge that holds the payment's money, the others are spare ones.
    const isSpare = (record: ListedRecord): boolean =>
      record.kind === 'charge' && !holdsMoney(record) && this.paidBy.has(record.paymentId!);
    const coming = new Map(
      this.found
        .filter(({ difference }) => difference.problem === 'missing_in_paybelt' && difference.repairable)
        .map(({ record }) => [record.providerId, record.paymentId]),
    );
    for (const record of this.orphans.splice(0)) {
      if (record.kind === 'charge') continue;
      const paymentId = coming.get(record.chargeProviderId ?? '');
      const finding =
        record.kind === 'refund'
          ? compareRefund(record, undefined, [], paymentId !== undefined)
          : compareDispute(record, undefined, this.listedAt, paymentId !== undefined);
      this.note({ ...record, paymentId: paymentId ?? record.paymentId }, finding);
    }
    return this.found.filter(({ record }) => !isSpare(record));
  }

  private isNewer({ updated_at }: Payment | Operation): boolean {
    return updated_at !== null && updated_at >= this.listedAt;
  }

  private addCharge(record: ListedRecord & { kind: 'charge' }, payment: Payment | undefined): void {
    if (record.paymentId && !payment?.provider_id && holdsMoney(record)) {
      const other = this.paidBy.get(record.paymentId);
      if (other)
        return this.note(record, {
          problem: 'twice',
          detail: `It was also charged as ${other}`,
          repairable: false,
        });
      this.paidBy.set(record.paymentId, record.providerId);
    }
    this.note(record, compareCharge(record, payment));
  }

  private note(record: ListedRecord, finding: ReturnType<typeof compareCharge>): void {
    if (!finding) return;
    const { kind, paymentId: payment_id = null, providerId: provider_id, amount } = record;
    const { problem, detail, repairable } = finding;
    const currency = record.currency.toUpperCase();
    this.found.push({
      record,
      difference: { problem, kind, payment_id, provider_id, amount, currency, detail, repairable },
    });
  }

  private async paymentsOf(
    manager: EntityManager,
    records: ListedRecord[],
  ): Promise<(Payment | undefined)[]> {
    const { provider } = this;
    const chargeIdOf = (record: ListedRecord): string | undefined =>
      record.kind === 'charge' ? record.providerId : record.chargeProviderId;
    const unnamed = records
      .filter(({ paymentId }) => !paymentId)
      .flatMap((record) => chargeIdOf(record) ?? []);
    const payments = [
      ...(await manager.findBy(Payment, { id: In(records.flatMap(({ paymentId }) => paymentId ?? [])) })),
      ...(await manager.findBy(Payment, { provider, provider_id: In(unnamed) })),
    ];
    const byAnyId = new Map(
      payments.flatMap((payment) => [
        [payment.id, payment],
        [payment.provider_id ?? payment.id, payment],
      ]),
    );
    return records.map((record) => byAnyId.get(record.paymentId ?? chargeIdOf(record) ?? ''));
  }
}
