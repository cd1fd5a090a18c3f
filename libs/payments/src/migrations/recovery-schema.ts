import type { Schema } from '#platform';

export const recoverySchema: Schema = { entities: [], migrations: [] };
