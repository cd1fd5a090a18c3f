import { Injectable } from '@nestjs/common';
import { Database } from '#platform';
import { type PageRequest, PaymentRows } from '../payment-rows.js';
import type { Position } from '../selection.js';
import { IndexWalk } from './index-walk.js';

/**
 * The one way into the index that `SearchIndexer` writes. The index only narrows which rows are read: each row is
 * checked against the selection, and the rows that are not indexed yet are all read.
 */
@Injectable()
export class SearchIndex {
  constructor(
    private readonly database: Database,
    private readonly rows: PaymentRows,
  ) {}

  /** The same page that reading every row would give. The selection must have alternatives. */
  find(request: PageRequest): Promise<Position[]> {
    return new IndexWalk(this.database, this.rows, request).run();
  }
}
