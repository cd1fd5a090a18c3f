/** A `ProviderReport` for each difference that `paybelt reconcile --repair` found. */
export const PAYMENT_REPAIRS_QUEUE = 'payment-repairs';
