export { ImportOptions } from './import-options.js';
export { IMPORTS_QUEUE, type StoredBatch } from './import-queue.js';
export { type ImportProgress, ImportReport } from './import-report.js';
export { ImportWriter } from './import-writer.js';
export { PaymentImporter } from './payment-importer.js';
