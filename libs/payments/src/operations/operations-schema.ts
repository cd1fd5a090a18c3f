import type { Schema } from '#platform';
import { CreateOperations1800000000200 } from './state/create-operations.migration.js';
import { Operation } from './state/operation.entity.js';

export const operationsSchema: Schema = {
  entities: [Operation],
  migrations: [CreateOperations1800000000200],
};
