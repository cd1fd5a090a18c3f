import type { Schema } from '#platform';
import { PaymentTotal } from '../totals/payment-total.entity.js';
import { SplitTotals1800000000300 } from './split-totals.migration.js';
import { CreateSearchIndex1800000000310 } from './create-search-index.migration.js';
import { EmptySearchIndex1800000001310 } from './empty-search-index.migration.js';
import { RecountTotals1800000006000 } from './recount-totals.migration.js';
import { SearchAsTyped1800000006100 } from './search-as-typed.migration.js';
import { PartialCapture } from '../reading/search-index/partial-captures.js';
import { CreateBooks1800000006200 } from './create-books.migration.js';
import { BooksRow, DisputeRow, Movement, MovementSum, Payout } from '../books/entities.js';
import { SearchBucket, SearchSegment } from '../reading/search-index/entities.js';

/** The tables behind totals, search and the books. */
export const financeSchema: Schema = {
  entities: [
    PaymentTotal,
    PartialCapture,
    Movement,
    MovementSum,
    BooksRow,
    DisputeRow,
    Payout,
    SearchBucket,
    SearchSegment,
  ],
  migrations: [
    SplitTotals1800000000300,
    CreateSearchIndex1800000000310,
    EmptySearchIndex1800000001310,
    RecountTotals1800000006000,
    SearchAsTyped1800000006100,
    CreateBooks1800000006200,
  ],
};
