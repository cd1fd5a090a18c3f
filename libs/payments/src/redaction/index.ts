export { PaymentRedactor } from './payment-redactor.js';
export { messagesIn, replaceCopies } from './queued-copies.js';
export { RedactionRequests } from './redaction-requests.js';
