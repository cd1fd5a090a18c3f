import { Module } from '@nestjs/common';
import { BookingHook } from './books/booking-hook.js';
import { Books, DisputeLists, MovementLists, MovementSums, Payouts, ProviderBooks } from './books/index.js';

const FOR_CONTROLLERS = [Books, MovementLists, MovementSums, DisputeLists, Payouts];

@Module({ providers: FOR_CONTROLLERS, exports: FOR_CONTROLLERS })
export class BooksGatewayModule {}

@Module({ providers: [BookingHook, ProviderBooks], exports: [ProviderBooks] })
export class BooksProcessorModule {}
