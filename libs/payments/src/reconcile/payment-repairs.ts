import { Injectable } from '@nestjs/common';
import { In } from 'typeorm';
import { ClientSettings, Clock, Database, DEFAULT_CLIENT, RedisQueueClient } from '#platform';
import { OPERATION_REQUESTS_QUEUE, type ProviderReport } from '#topology';
import { RepairedPayments } from '../intake/repaired-payments.js';
import { metadataProblem, paymentMethodProblem, referenceProblem } from '../model/field-rules.js';
import { mayBelongTo } from '../model/payment-id.js';
import type { ChargeRecord } from '../model/provider.js';
import type { NewPayment } from '../model/new-payment.js';
import { PaymentStore } from '../storage/payment-store.js';
import { Payment } from '../model/payment.entity.js';
import { Providers } from '../providers/providers.js';
import type { ListedRecord } from './differences.js';

/** Brings back the payments that a restored database lacks, and has the provider's records applied as a webhook's are. */
@Injectable()
export class PaymentRepairs {
  constructor(
    private readonly database: Database,
    private readonly store: PaymentStore,
    private readonly repaired: RepairedPayments,
    private readonly providers: Providers,
    private readonly queue: RedisQueueClient,
    private readonly clients: ClientSettings,
    private readonly clock: Clock,
  ) {}

  async repair(reports: ProviderReport<ListedRecord>[]): Promise<void> {
    const rows = reports.flatMap(({ provider, record }) =>
      record.kind === 'charge' && record.paymentId ? this.rowOf(provider, record) : [],
    );
    const where = { id: In(rows.map(({ id }) => id)) };
    const found = await this.database.run((manager) => manager.findBy(Payment, where));
    const stored = new Set(found.map(({ id }) => id));
    // A repaired payment exists whatever its order would decide, so it joins the order only once it has its row.
    await this.store.insert(rows.filter(({ id }) => !stored.has(id)).map(({ order_ref, ...row }) => row));
    await this.repaired.fillIn(rows.filter(({ order_ref }) => order_ref));
    await this.queue.enqueueAll(OPERATION_REQUESTS_QUEUE, reports);
  }

  /** The row says that the charge was sent, so it is only ever checked. The provider does not know the payer. */
  private rowOf(provider: string, record: ChargeRecord): NewPayment {
    const id = record.paymentId!;
    const createdAt = new Date(record.createdAt ?? this.clock.now());
    const isPartial = (record.amountCaptured ?? record.amount) !== record.amount;
    const { reference, orderRef, metadata, paymentMethod } = record.sentWith ?? {};
    const row = {
      id,
      status: 'pending',
      client: [...this.clients.named.keys()].find((name) => mayBelongTo(id, name)) ?? DEFAULT_CLIENT,
      payment_date: new Date(Math.floor(createdAt.getTime() / 1000) * 1000),
      amount: record.amount,
      currency: record.currency.toUpperCase(),
      payment_ref_no: ifValid(reference, referenceProblem),
      order_ref: ifValid(orderRef, referenceProblem),
      metadata: metadata && Object.keys(metadata).length > 0 ? ifValid(metadata, metadataProblem) : undefined,
      payment_method: ifValid(paymentMethod, paymentMethodProblem),
      provider,
      livemode: this.providers.named(provider)?.livemode,
      provider_id: record.providerId,
      capture: record.status === 'authorized' || isPartial ? 'manual' : undefined,
      charge_started_at: new Date(createdAt),
      notes: { resent: true },
    } satisfies Partial<NewPayment> & Record<string, unknown>;
    return row as unknown as NewPayment;
  }
}

/** A field can be edited at the provider, and one that no longer fits must not keep the payment from coming back. */
function ifValid<Value>(value: Value, problemOf: (value: unknown) => string | undefined): Value | undefined {
  return problemOf(value) === undefined ? value : undefined;
}
