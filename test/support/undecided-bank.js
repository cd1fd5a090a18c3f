// A provider that never decides a charge, so that each payment soon needs review.
const processing = async () => ({ status: 'processing', reason: 'processing' });

export default {
  name: 'undecided',
  keyLifetimeMs: 60_000,
  reviewAfterMs: 1,
  charge: processing,
  check: processing,
  cancel: async () => ({ status: 'canceled' }),
};
