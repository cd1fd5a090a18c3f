import type { Schema } from '#platform';
import { AddPossibleLosses1800000001500 } from './add-possible-losses.migration.js';
import { CreateUnreconciledLosses1800000001200 } from './create-unreconciled-losses.migration.js';
import { CreateOperations1800000000200 } from './create-operations.migration.js';
import { ScheduleOperations1800000003000 } from './schedule-operations.migration.js';
import { AddCheckout1800000003100 } from './add-checkout.migration.js';
import { OrderAttempt } from '../model/order-attempt.entity.js';
import { Operation } from '../model/operation.entity.js';

export const operationsSchema: Schema = {
  entities: [Operation, OrderAttempt],
  migrations: [
    CreateOperations1800000000200,
    CreateUnreconciledLosses1800000001200,
    AddPossibleLosses1800000001500,
    ScheduleOperations1800000003000,
    AddCheckout1800000003100,
  ],
};
