export { PaymentRedactor } from './payment-redactor.js';
export { replaceCopies } from './queued-copies.js';
export { RedactionRequests } from './redaction-requests.js';
