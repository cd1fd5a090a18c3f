import { Injectable } from '@nestjs/common';
import { type Payment, type PaymentHook, PaymentHooks } from 'paybelt';
import type { EntityManager } from 'typeorm';
import { LoyaltyStamp } from './loyalty.entity.js';

/** Writes in the transaction that stores the payments, so each gets exactly one stamp. */
@Injectable()
export class LoyaltyHook implements PaymentHook {
  constructor(hooks: PaymentHooks) {
    hooks.register(this);
  }

  async write(manager: EntityManager, payments: Payment[]): Promise<void> {
    const stamps = payments.flatMap(({ id, metadata }) =>
      metadata?.customer ? [{ payment: id, customer: metadata.customer }] : [],
    );
    await manager.insert(LoyaltyStamp, stamps);
  }

  async redact(manager: EntityManager, { id }: Payment): Promise<void> {
    await manager.delete(LoyaltyStamp, { payment: id });
  }
}
