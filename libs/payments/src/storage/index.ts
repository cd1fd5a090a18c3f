export { PaymentStore } from './payment-store.js';
export { StorageStatus } from './storage-status.js';
