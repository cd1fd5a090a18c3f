import type { Schema } from '#platform';
import { CreateEventLog1800000000110 } from './create-event-log.migration.js';
import { EventLogEntry, EventLogHead, EventSubscription } from '../events/event-log.entity.js';
import { LogEarlierEvents1800000000310 } from './log-earlier-events.migration.js';
import { operationsSchema } from './operations-schema.js';
import { financeSchema } from './finance-schema.js';
import { AddPayerName1800000002000 } from './add-payer-name.migration.js';
import { FinishErasures1800000002010 } from './finish-erasures.migration.js';
import { providersSchema } from './providers-schema.js';
import { recoverySchema } from './recovery-schema.js';
import { checkAdoption } from './check-adoption.js';
import { CreatePayments1798761600000 } from './create-payments.migration.js';
import { ExtendPayments1800000000100 } from './extend-payments.migration.js';
import { Payment } from '../model/payment.entity.js';
import { TimelineRow } from '../model/timeline-row.entity.js';

export const paymentsSchema: Schema = {
  entities: [
    Payment,
    TimelineRow,
    EventLogEntry,
    EventLogHead,
    EventSubscription,
    ...operationsSchema.entities,
    ...financeSchema.entities,
    ...recoverySchema.entities,
    ...providersSchema.entities,
  ],
  migrations: [
    CreatePayments1798761600000,
    ExtendPayments1800000000100,
    CreateEventLog1800000000110,
    LogEarlierEvents1800000000310,
    ...operationsSchema.migrations,
    ...financeSchema.migrations,
    ...recoverySchema.migrations,
    ...providersSchema.migrations,
    AddPayerName1800000002000,
    FinishErasures1800000002010,
  ],
  check: checkAdoption,
};
