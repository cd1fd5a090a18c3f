export const paymentsSchema = { entities: [], migrations: [] };
