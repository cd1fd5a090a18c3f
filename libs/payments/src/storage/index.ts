export { auditStatements } from './audit-statements.js';
export { PaymentStore } from './payment-store.js';
export { StorageStatus } from './storage-status.js';
export { type Commit, Commits } from './commits/commits.js';
export { CopyOverwriter } from './commits/copy-overwriter.js';
export { KeptCommits } from './commits/kept-commits.js';
