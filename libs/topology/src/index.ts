export * from './audit.js';
export * from './layout.js';
export * from './payments.js';
export * from './webhooks.js';
