import { Module } from '@nestjs/common';
import { PaymentFinder } from './payment-finder.js';
import { PaymentLists } from './payment-lists.js';
import { PaymentSearch } from './payment-search.js';

const READERS = [PaymentFinder, PaymentSearch, PaymentLists];

@Module({ providers: READERS, exports: READERS })
export class ReadingModule {}
