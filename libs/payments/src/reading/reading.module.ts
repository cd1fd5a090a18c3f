import { Module } from '@nestjs/common';
import { PaymentTotals } from '../totals/payment-totals.js';
import { PaymentFinder } from './payment-finder.js';
import { PaymentLists } from './payment-lists.js';
import { PaymentRows } from './payment-rows.js';
import { SearchIndex } from './search-index/search-index.js';

const READERS = [PaymentFinder, PaymentLists, PaymentTotals];

@Module({ providers: [...READERS, PaymentRows, SearchIndex], exports: READERS })
export class ReadingModule {}
