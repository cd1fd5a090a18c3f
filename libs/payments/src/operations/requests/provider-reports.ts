import { Injectable } from '@nestjs/common';
import { backoffDelay, Database, type QueueMessage } from '#platform';
import type { StoredWebhook } from '#topology';
import { parseId } from '../../model/payment-id.js';
import type { CheckRequest, PaymentProvider, ProviderRecord, RefundRecord } from '../../model/provider.js';
import { SuspectPeriods } from '../../recovery/suspect-periods.js';
import { Payment } from '../../model/payment.entity.js';
import { TimelineRow } from '../../model/timeline-row.entity.js';
import { isUndecided } from '../../model/transitions.js';
import { OperationQueue } from '../operation-queue.js';
import { toCharge } from '../rules/provider-requests.js';
import { applyRecord, type RecordSource } from '../rules/records.js';
import { checkedAmount, checkedProviderId, clip, ProviderCalls } from '../runner/provider-calls.js';
import { PaymentStateReader } from '../state/payment-state-reader.js';
import { PaymentStateStore } from '../state/payment-state-store.js';

const WAIT = { first: 250, max: 60_000 };
/** With the delays above, this is about a day. */
const MOST_WAITS = 1500;

/** Applies what providers report. A report that has overtaken its payment, or the payment's success, waits for it. */
@Injectable()
export class ProviderReports {
  constructor(
    private readonly database: Database,
    private readonly reader: PaymentStateReader,
    private readonly store: PaymentStateStore,
    private readonly queue: OperationQueue,
    private readonly calls: ProviderCalls,
    private readonly suspectPeriods: SuspectPeriods,
  ) {}

  async applyWebhook(
    provider: PaymentProvider,
    webhook: StoredWebhook,
    message: QueueMessage,
  ): Promise<void> {
    // Anyone can post to a source that checks no signature.
    if (webhook.scheme === 'none') return;
    let records: (ProviderRecord | CheckRequest)[] | undefined;
    try {
      records = await this.calls.withinLimit((call) => provider.parseWebhook!(webhook, call));
    } catch (error) {
      // Reading a webhook may need the provider's API, whose outage must not use up the message's attempts.
      if (!isPassing(error) || message.snoozes >= MOST_WAITS) throw error;
      return waitLonger(message);
    }
    const { source, delivery_id, event_type } = webhook;
    for (const record of records ?? []) {
      const entry = { type: 'webhook', source, delivery_id, event_type } as const;
      if (record.kind === 'check') await this.checkOnRequest(provider.name, record, entry);
      else await this.apply(provider.name, record, entry, message);
    }
  }

  /** A payment that has no row yet is checked anyway once it has one. */
  private async checkOnRequest(
    provider: string,
    { paymentId }: CheckRequest,
    entry: RecordSource,
  ): Promise<void> {
    const id = parseId(String(paymentId));
    const known = id && (await this.reader.read(id));
    if (!known || known.payment.provider !== provider) return;
    if (known.payment.status !== 'succeeded') await this.queue.recheck(provider, id);
    if (await this.isOnTimeline(known.payment, entry)) return;
    await this.store.change(known, (change) => change.addEntry(entry));
  }

  async apply(
    provider: string,
    reported: ProviderRecord,
    source: RecordSource,
    message: QueueMessage,
  ): Promise<void> {
    const mayWait = message.snoozes < MOST_WAITS;
    const named = parseId(String(reported.paymentId));
    const id = named ?? (await this.paymentIdOf(provider, reported));
    const known = id && (await this.reader.read(id));
    if (!known) {
      // A dispute or a refund that names no payment may be about a charge whose row is lost, and is to be repaired.
      const mayGetRow = named || (reported.kind !== 'charge' && (await this.suspectPeriods.isOpen(provider)));
      return mayGetRow && mayWait ? waitLonger(message) : undefined;
    }
    if (known.payment.provider !== provider) return;

    const record = checked(reported);
    // A message comes again as a whole, if one of its records has to wait or its processor has died.
    const isRedelivery = message.snoozes > 0 || message.attempt > 1;
    if (isRedelivery && (await this.isOnTimeline(known.payment, source, record))) return;
    const { state, result } = await this.store.change(known, (change) =>
      applyRecord(change, record, source, mayWait),
    );
    const isOvertaken = result === 'wait' && message.snoozes === 0 && state.payment.status !== 'succeeded';
    if (result === 'check' || isOvertaken) await this.queue.recheck(provider, id);
    if (result === 'wait') waitLonger(message);
  }

  /** The refunds that the provider has made of a payment. Undefined while that cannot be told. */
  async listRefunds(provider: PaymentProvider, payment: Payment): Promise<RefundRecord[] | undefined> {
    if (payment.status !== 'succeeded') return isUndecided(payment.status) ? undefined : [];
    try {
      const records = await this.calls.withinLimit((call) => provider.listRefunds!(toCharge(payment), call));
      return records.map(checked);
    } catch (error) {
      if (!isPassing(error)) throw error;
      return undefined;
    }
  }

  private async isOnTimeline(
    { payment_id }: Payment,
    source: RecordSource,
    record?: ProviderRecord,
  ): Promise<boolean> {
    if (source.type !== 'webhook') return false;
    const rows = await this.database.run((manager) => manager.findBy(TimelineRow, { payment_id }));
    return rows.some(
      ({ entry }) =>
        entry.type === 'webhook' &&
        entry.source === source.source &&
        entry.delivery_id === source.delivery_id &&
        entry.provider_id === record?.providerId &&
        entry.status === record?.status,
    );
  }

  private async paymentIdOf(provider: string, record: ProviderRecord): Promise<string | undefined> {
    const provider_id = record.kind === 'charge' ? record.providerId : record.chargeProviderId;
    if (!provider_id) return undefined;
    const payment = await this.database.run((manager) =>
      manager.findOne(Payment, { select: { payment_id: true, id: true }, where: { provider, provider_id } }),
    );
    return payment?.id;
  }
}

function waitLonger(message: QueueMessage): void {
  message.snooze(backoffDelay(message.snoozes + 1, WAIT, 0.1));
}

function isPassing(error: unknown): boolean {
  return (error as Error | undefined)?.name === 'ProviderError';
}

function checked<Reported extends ProviderRecord>(record: Reported): Reported {
  const amountCaptured = record.kind === 'charge' ? record.amountCaptured : undefined;
  return {
    ...record,
    providerId: checkedProviderId(record.providerId),
    amount: checkedAmount(record.amount),
    currency: record.currency.toUpperCase(),
    reason: clip(record.reason),
    ...(amountCaptured !== undefined && { amountCaptured: checkedAmount(amountCaptured) }),
  };
}
