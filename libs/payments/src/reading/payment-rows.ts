import { Injectable } from '@nestjs/common';
import { In } from 'typeorm';
import { Database } from '#platform';
import { Payment } from '../model/payment.entity.js';
import { DATE_TEXT, PAYER_NAME } from '../model/payment-sql.js';
import { nameMatches } from '../model/words.js';
import { NamedParameters, type Position, rangeSql, type Selection } from './selection.js';

const NEWEST_FIRST = 'payment_date DESC, payment_id DESC';
/** SQL lets some names through that do not match, and reading more rows at once mostly saves a second scan. */
const SPARE_ROWS = 500;

/** Rows given one by one, or as the first and last `payment_id` of a range. */
export type RowChoice = { ids: (string | bigint)[] } | { first: bigint; last: bigint };

export interface PageRequest {
  selection: Selection;
  limit: number;
  after?: Position;
}

type CheckedRow = Position & { name: string } & Record<`meets${number}`, unknown>;

/** The queries that find a list's places in the table of payments. Each reads a bounded number of rows. */
@Injectable()
export class PaymentRows {
  constructor(private readonly database: Database) {}

  positionOf(id: string): Promise<Position | undefined> {
    return this.database.run((manager) =>
      manager
        .createQueryBuilder(Payment, 'payment')
        .select(['payment_id', `${DATE_TEXT} AS date`])
        .where({ id })
        .getRawOne<Position>(),
    );
  }

  /** The highest `payment_id`, or the highest below a given one. */
  async highestId(below?: bigint): Promise<bigint | undefined> {
    const row = await this.database.run((manager) =>
      manager
        .createQueryBuilder(Payment, 'payment')
        .select('MAX(payment_id)', 'highest')
        .where(below === undefined ? 'TRUE' : `payment_id < ${below}`)
        .getRawOne<{ highest: string | null }>(),
    );
    return row?.highest == null ? undefined : BigInt(row.highest);
  }

  /**
   * The newest payments of the selection's statuses and period, whatever its other conditions. The index is sorted
   * by date only within a status, so this merges the head of each, which a query builder cannot express.
   */
  newest({ selection, limit, after }: PageRequest): Promise<Position[]> {
    const heads = selection.statuses.map(
      (status) => `(SELECT payment_id, payment_date FROM payments FORCE INDEX (by_status)
        WHERE status = '${status}' AND ${rangeSql(selection, after)} ORDER BY ${NEWEST_FIRST} LIMIT ${limit})`,
    );
    return this.database.query<Position[]>(
      `SELECT payment_id, ${DATE_TEXT} AS date FROM (${heads.join(' UNION ALL ')}) AS heads
       ORDER BY ${NEWEST_FIRST} LIMIT ${limit}`,
    );
  }

  /** The newest of the chosen rows that meet the whole selection. Rows dated before `notBefore` are not needed. */
  async matching(rows: RowChoice, request: PageRequest, notBefore?: string): Promise<Position[]> {
    if ('ids' in rows && rows.ids.length === 0) return [];
    const { selection, limit } = request;
    const meetsNames = (row: CheckedRow): boolean =>
      selection.alternatives!.some(
        (conditions, index) =>
          Number(row[`meets${index}`]) === 1 &&
          conditions.every(({ term }) => term.field !== 'name' || nameMatches(row.name, term.words)),
      );
    const hasNames = selection.alternatives!.flat().some(({ term }) => term.field === 'name');
    const wanted = limit + (hasNames ? SPARE_ROWS : 0);
    const newest = await this.check(rows, request, notBefore, wanted);
    const found = newest.filter(meetsNames).slice(0, limit);
    if (found.length === limit || newest.length < wanted) return found;
    // Names that SQL let through took up some of the places.
    const rest = await this.check(rows, { ...request, after: newest.at(-1) }, notBefore);
    return [...found, ...rest.filter(meetsNames)].slice(0, limit);
  }

  private check(
    rows: RowChoice,
    { selection, after }: PageRequest,
    notBefore?: string,
    limit?: number,
  ): Promise<CheckedRow[]> {
    const parameters = new NamedParameters();
    const alternatives = selection.alternatives!.map((conditions) => parameters.allOf(conditions));
    return this.database.run((manager) =>
      manager
        .createQueryBuilder(Payment, 'payment')
        .select(['payment_id', `${DATE_TEXT} AS date`, `${PAYER_NAME} AS name`])
        .addSelect(alternatives.map((sql, index) => `${sql} AS meets${index}`))
        .useIndex('PRIMARY')
        .where(
          'ids' in rows
            ? `payment_id IN (${rows.ids.join()})`
            : `payment_id BETWEEN ${rows.first} AND ${rows.last}`,
        )
        .andWhere({ status: In([...selection.statuses]) })
        .andWhere(rangeSql(selection, after))
        .andWhere(notBefore ? `payment_date >= '${notBefore}'` : 'TRUE')
        .andWhere(`(${alternatives.join(' OR ')})`, parameters.values)
        .orderBy({ payment_date: 'DESC', payment_id: 'DESC' })
        .limit(limit)
        .getRawMany<CheckedRow>(),
    );
  }
}
