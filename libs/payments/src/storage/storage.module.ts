import { Module } from '@nestjs/common';
import { PaymentActivity } from '../payment-activity.js';
import { PaymentEvents } from '../payment-events.js';
import { PaymentStore } from './payment-store.js';

const WRITERS = [PaymentStore, PaymentEvents, PaymentActivity];

@Module({ providers: WRITERS, exports: WRITERS })
export class PaymentStorageModule {}
