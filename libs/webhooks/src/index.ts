export const webhooksSchema = { entities: [], migrations: [] };
