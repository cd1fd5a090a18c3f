import { Module } from '@nestjs/common';
import { PaymentRepairs } from '#payments';
import { ClientSettings, provideSettings } from '#platform';
import { RepairsListener } from './repairs.listener.js';

@Module({ controllers: [RepairsListener], providers: [PaymentRepairs, provideSettings(ClientSettings)] })
export class ReconcileListenersModule {}
