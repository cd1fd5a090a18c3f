import { Injectable } from '@nestjs/common';
import { Database, invalidCursor } from '#platform';
import { parseId } from '../model/payment-id.js';
import { type PaymentView, toView } from '../model/payment-view.js';
import type { Payment } from '../model/payment.entity.js';
import { selectPayments } from '../model/select-payments.js';
import { type PageRequest, PaymentRows } from './payment-rows.js';
import { SearchIndex } from './search-index/search-index.js';
import type { Position, Selection } from './selection.js';

const ROWS_PER_READ = 500;
/** If twice a page of a status or a period does not fill it, this many more are tried before the search index. */
const NEWEST_TRIED = 1500;

/** Reads many payments, newest first, without reading the table through. */
@Injectable()
export class PaymentLists {
  constructor(
    private readonly database: Database,
    private readonly rows: PaymentRows,
    private readonly index: SearchIndex,
  ) {}

  /** `cursor` is the id of the last payment of the page before. */
  async page(selection: Selection, limit: number, cursor?: string): Promise<Payment[]> {
    const after = cursor === undefined ? undefined : await this.positionOf(cursor);
    return this.load(await this.positions({ selection, limit, after }));
  }

  /** Every match. It holds no connection between two pages. */
  async *pages(selection: Selection): AsyncGenerator<PaymentView[]> {
    let positions: Position[] = [];
    do {
      positions = await this.positions({ selection, limit: ROWS_PER_READ, after: positions.at(-1) });
      yield (await this.load(positions)).map(toView);
    } while (positions.length === ROWS_PER_READ);
  }

  /**
   * The newest payments are enough when the conditions are met by many, or when the status or the period holds
   * only a few. In the other cases the search index is at its best.
   */
  private async positions(request: PageRequest): Promise<Position[]> {
    if (!request.selection.alternatives) return this.rows.newest(request);
    const found: Position[] = [];
    let rest = request;
    const { statuses, start, end } = request.selection;
    const mayHoldFew = statuses.length === 1 || start !== undefined || end !== undefined;
    for (const count of [2 * request.limit, ...(mayHoldFew ? [NEWEST_TRIED] : [])]) {
      const newest = await this.rows.newest({ ...rest, limit: count });
      found.push(...(await this.rows.matching({ ids: newest.map(({ payment_id }) => payment_id) }, rest)));
      if (found.length === request.limit || newest.length < count) return found;
      rest = { ...request, limit: request.limit - found.length, after: newest.at(-1) };
    }
    return [...found, ...(await this.index.find(rest))];
  }

  private async positionOf(cursor: string): Promise<Position> {
    const id = parseId(cursor);
    const position = id && (await this.rows.positionOf(id));
    if (!position) throw invalidCursor();
    return position;
  }

  private async load(positions: Position[]): Promise<Payment[]> {
    if (positions.length === 0) return [];
    const ids = positions.map(({ payment_id }) => payment_id);
    const payments = await this.database.run((manager) =>
      selectPayments(manager, `WHERE payment_id IN (${ids.join()})`),
    );
    const byRow = new Map(payments.map((payment) => [payment.payment_id, payment]));
    return ids.flatMap((id) => byRow.get(id) ?? []);
  }
}
