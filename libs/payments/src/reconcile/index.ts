export type { Difference, ListedRecord } from './differences.js';
export { PaymentRepairs } from './payment-repairs.js';
export { Reconciliation } from './reconciliation.js';
