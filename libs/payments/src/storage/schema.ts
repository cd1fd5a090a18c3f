import type { Schema } from '#platform';
import { CreatePayments1798761600000 } from './create-payments.migration.js';
import { Payment } from './payment.entity.js';
import { TimelineRow } from './timeline-row.entity.js';

export const paymentsSchema: Schema = {
  entities: [Payment, TimelineRow],
  migrations: [CreatePayments1798761600000],
};
