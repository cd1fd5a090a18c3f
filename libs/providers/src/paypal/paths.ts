export const ORDERS = '/v2/checkout/orders';
export const AUTHORIZATIONS = '/v2/payments/authorizations';
export const CAPTURES = '/v2/payments/captures';
export const REFUNDS = '/v2/payments/refunds';
export const DISPUTES = '/v1/customer/disputes';
export const TRANSACTIONS = '/v1/reporting/transactions';
export const BALANCES = '/v1/reporting/balances';
