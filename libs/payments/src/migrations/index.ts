export { paymentsSchema } from './schema.js';
