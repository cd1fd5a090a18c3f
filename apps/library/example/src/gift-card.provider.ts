import { Injectable } from '@nestjs/common';
import { type Charge, PaymentAdapter, type PaymentProvider, type ProviderAnswer } from 'paybelt';

/** Stands for the client of a gift card service. It keeps its one card in memory. */
@Injectable()
export class GiftCards {
  readonly balances = new Map([['card_1', 5000n]]);
  readonly debits = new Map<string, boolean>();

  debit(key: string, card: string, cents: bigint): boolean {
    if (!this.debits.has(key)) {
      const rest = (this.balances.get(card) ?? 0n) - cents;
      if (rest >= 0) this.balances.set(card, rest);
      this.debits.set(key, rest >= 0);
    }
    return this.debits.get(key)!;
  }
}

@PaymentAdapter()
@Injectable()
export class GiftCardProvider implements PaymentProvider {
  readonly name = 'gift_card';
  readonly keyLifetimeMs = 24 * 3_600_000;

  constructor(private readonly cards: GiftCards) {}

  async charge({ id, paymentMethod, minorUnits }: Charge): Promise<ProviderAnswer> {
    return answerFor(this.cards.debit(id, paymentMethod, BigInt(minorUnits)));
  }

  async check({ id }: Charge): Promise<ProviderAnswer> {
    const wasPaid = this.cards.debits.get(id);
    return wasPaid === undefined ? { status: 'never_received' } : answerFor(wasPaid);
  }
}

function answerFor(wasPaid: boolean): ProviderAnswer {
  return wasPaid ? { status: 'succeeded' } : { status: 'failed', reason: 'insufficient_funds' };
}
