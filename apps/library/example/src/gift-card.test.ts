import { test } from 'node:test';
import { testProvider } from 'paybelt/testing';
import { GiftCardProvider, GiftCards } from './gift-card.provider.js';

test('a gift card is debited once, through timeouts, lost answers and crashes', async () => {
  const cards = new GiftCards();
  await testProvider({
    provider: new GiftCardProvider(cards),
    payment: { amount: '1.00', currency: 'EUR', payment_method: 'card_1' },
    timesCharged: (paymentId) => Number(cards.debits.get(paymentId) ?? 0),
  });
});
