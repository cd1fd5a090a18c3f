import { Injectable } from '@nestjs/common';
import type { PaymentResolution } from '#topology';
import { PaymentEvents } from '../payment-events.js';
import { type Decision, Ledger } from '../storage/ledger.js';
import type { Payment } from '../storage/payment.entity.js';
import { moveIfAllowed } from '../timeline.js';
import { ChargeQueue } from './charge-queue.js';

/** Applies an outcome that was learnt outside the schedule of checks, and ends that schedule. */
@Injectable()
export class Resolver {
  constructor(
    private readonly ledger: Ledger,
    private readonly events: PaymentEvents,
    private readonly charges: ChargeQueue,
  ) {}

  async resolveByHand({ id, status, reason, operator }: PaymentResolution): Promise<void> {
    const payment = await this.ledger.read(id);
    if (!payment) throw new Error(`No payment ${id} is stored`);
    await this.resolve(payment, (current) =>
      moveIfAllowed(current.status, { status, by: 'operator', reason, operator }),
    );
  }

  async resolve(known: Payment, decide: Decision): Promise<void> {
    const payment = await this.ledger.record(known, decide);
    if (payment.status === 'pending' || payment.provider === null) return;
    await this.events.publishTransitions(payment);
    await this.charges.remove(payment.provider, payment.id);
  }
}
