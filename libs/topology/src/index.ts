export * from './payments.js';
export * from './webhooks.js';
