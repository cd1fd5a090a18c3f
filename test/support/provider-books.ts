import type { PayPalSimulator } from '../../apps/cli/src/simulator/paypal-simulator.js';
import { unitsOf } from '../../apps/cli/src/simulator/paypal/account.js';
import type { Simulator } from '../../apps/cli/src/simulator/simulator.js';

/** What a provider's books hold for one payment, in cents. */
export interface Books {
  /** One amount for each time that money was taken. */
  charges: number[];
  refunds: { id?: string; amount: number }[];
  /** Whether money is reserved, or can still move without a further call. */
  isOpen: boolean;
}

export function atStripe(stripe: Simulator, id: string): Books {
  const intents = stripe.intentsOf(id);
  return {
    charges: intents.flatMap(({ amount_received }) => amount_received || []),
    refunds: stripe.refundsOf(id).map(({ metadata, amount }) => ({ id: metadata.paybelt_refund_id, amount })),
    isOpen: intents.some(({ status }) =>
      ['requires_capture', 'requires_action', 'processing'].includes(status),
    ),
  };
}

export function atPayPal(paypal: PayPalSimulator, id: string): Books {
  return {
    charges: paypal.capturesOf(id).map(({ amount }) => unitsOf(amount)),
    refunds: paypal
      .refundsOf(id)
      .map(({ custom_id, amount }) => ({ id: custom_id, amount: unitsOf(amount) })),
    isOpen: paypal
      .ordersOf(id)
      .flatMap(({ authorizations, captures }) => [...authorizations, ...captures])
      .some(({ status }) => status === 'CREATED' || status === 'PENDING'),
  };
}
