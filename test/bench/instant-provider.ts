import type { PaymentProvider } from '#payments';

// Answers at once, in the caller's process, so that a benchmark times the pipeline and not an HTTP client.
// The payment method is the status that it answers with.
const provider: PaymentProvider = {
  name: 'instant',
  keyLifetimeMs: 86_400_000,
  charge: async ({ id, paymentMethod }) => ({ status: paymentMethod as 'succeeded', providerId: `tx_${id}` }),
  check: async ({ paymentMethod }) => ({ status: paymentMethod as 'succeeded' }),
  refund: async ({ id }) => ({ status: 'succeeded', providerId: `tx_${id}` }),
  checkRefund: async ({ id }) => ({ status: 'succeeded', providerId: `tx_${id}` }),
};

export default provider;
