import { Injectable } from '@nestjs/common';
import type { ChargeMessage } from '#topology';
import { currencyDecimals, toMinorUnits } from '../money.js';
import { PaymentEvents } from '../payment-events.js';
import type { Charge, PaymentProvider } from '../providers/provider.js';
import { Ledger } from '../storage/ledger.js';
import type { Payment } from '../storage/payment.entity.js';
import { moveIfAllowed, providerIdIfFirst, type TimelineEntry } from '../timeline.js';
import { isFinal } from '../transitions.js';
import { ChargeSchedule } from './charge-schedule.js';
import { CallError, type CallResult, checkedProviderId, ProviderCalls } from './provider-calls.js';

/**
 * Takes a payment one step toward its outcome. It goes by the stored row alone, so it does not matter how
 * often its message comes, how late, or to how many processors at once.
 */
@Injectable()
export class Charger {
  constructor(
    private readonly ledger: Ledger,
    private readonly calls: ProviderCalls,
    private readonly schedule: ChargeSchedule,
    private readonly events: PaymentEvents,
  ) {}

  /** Resolves to the delay before the next check, or to undefined if the message's work is done. */
  async advance(
    provider: PaymentProvider,
    message: ChargeMessage,
    checksSoFar: number,
  ): Promise<number | undefined> {
    let payment = await this.ledger.read(message.id);
    if (payment?.provider !== provider.name)
      throw new Error(`No payment ${message.id} of ${provider.name} is stored`);

    if (message.recheck) {
      if (!isFinal(payment.status) && payment.charge_started_at)
        [payment] = await this.check(provider, payment);
    } else if (payment.status === 'pending') {
      payment = await this.pursue(provider, payment);
      if (payment.status === 'pending')
        return this.schedule.nextDelay(payment.charge_started_at!, checksSoFar);
    }
    await this.events.publishTransitions(payment);
    return undefined;
  }

  private async pursue(provider: PaymentProvider, payment: Payment): Promise<Payment> {
    if (payment.charge_started_at === null) {
      return this.charge(provider, payment, (current) => current.charge_started_at === null);
    }
    const [checked, { entry }] = await this.check(provider, payment);
    if (entry.outcome !== 'never_received') return checked;
    return this.charge(provider, checked, (current) => this.isKeyAlive(provider, current.charge_started_at!));
  }

  private async check(provider: PaymentProvider, payment: Payment): Promise<[Payment, CallResult]> {
    const result = await this.calls.make(provider.name, 'check', (call) =>
      provider.check(toCharge(payment), Object.assign(call, { mayBeRestored: false })),
    );
    const isOverdue = this.schedule.isOverdue(payment.charge_started_at!);
    return [
      await this.ledger.record(payment, (current) => entriesOfCall(current, result, isOverdue)),
      result,
    ];
  }

  /** The charge is on the timeline before it is sent, so a crash can never make it look unsent. */
  private async charge(
    provider: PaymentProvider,
    known: Payment,
    mayCharge: (current: Payment) => boolean,
  ): Promise<Payment> {
    let isOurs = false;
    let payment = await this.ledger.record(known, (current) => {
      isOurs = current.status === 'pending' && mayCharge(current);
      return isOurs ? [{ type: 'charge_started' }] : [];
    });
    if (!isOurs || this.hasOverslept(provider, payment)) return payment;

    const saveProviderId = async (providerId: string): Promise<string> => {
      checkedProviderId(providerId);
      payment = await this.ledger.record(payment, (current) =>
        providerIdIfFirst(current.provider_id, providerId),
      );
      if (payment.status !== 'pending') throw new CallError(`not sent: the payment is ${payment.status}`);
      return payment.provider_id!;
    };
    const result = await this.calls.make(provider.name, 'charge', (call) =>
      provider.charge(
        toCharge(payment),
        Object.assign(call, { saveProviderId, recentProviderId: async () => null }),
      ),
    );
    return this.ledger.record(payment, (current) => entriesOfCall(current, result, false));
  }

  /** A worker may have been frozen since its commit, while another sent the charge and its key ran out. */
  private hasOverslept(provider: PaymentProvider, payment: Payment): boolean {
    const othersMayCharge = this.isKeyAlive(provider, new Date());
    return othersMayCharge && !this.isKeyAlive(provider, payment.charge_started_at!);
  }

  private isKeyAlive(provider: PaymentProvider, startedAt: Date): boolean {
    return this.schedule.isKeyAlive(startedAt, provider.keyLifetimeMs);
  }
}

function entriesOfCall(
  current: Payment,
  { entry, providerId }: CallResult,
  isOverdue: boolean,
): TimelineEntry[] {
  const { outcome, reason } = entry;
  const entries = [entry, ...providerIdIfFirst(current.provider_id, providerId)];
  if (outcome === 'succeeded' || outcome === 'failed') {
    entries.push(...moveIfAllowed(current.status, { status: outcome, by: 'provider', reason }));
  } else if (isOverdue) {
    const lastAnswer = `no outcome in time; last check: ${outcome}${reason ? ` (${reason})` : ''}`;
    entries.push(
      ...moveIfAllowed(current.status, { status: 'needs_review', by: 'deadline', reason: lastAnswer }),
    );
  }
  return entries;
}

function toCharge(payment: Payment): Charge {
  const [amount, currency] = [payment.amount!, payment.currency!];
  return {
    id: payment.id,
    amount,
    minorUnits: String(toMinorUnits(amount, currencyDecimals(currency)!)),
    currency,
    paymentMethod: payment.payment_method!,
    reference: payment.payment_ref_no!,
    metadata: payment.metadata,
    capture: 'automatic',
    returnUrl: null,
    providerId: payment.provider_id,
  };
}
