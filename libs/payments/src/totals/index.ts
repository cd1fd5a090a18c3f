export { countByStatus } from './count-by-status.js';
export { PaymentTotals, Total } from './payment-totals.js';
export { differencesSql, TOTALS_DIFFERENCES, TotalsCheck } from './totals-check.js';
export { PAYMENT_TOTALS } from './totals-change.js';
