import { Injectable } from '@nestjs/common';
import { timeOfCommit } from './commit-link.entity.js';
import { KeptCommits } from './kept-commits.js';
import { overwriteCells, type RowEdit } from './overwrite-cells.js';

/** Redis serves nobody else during one search. */
const COPIES_PER_SEARCH = 50;

/** Narrows the copies that can name a payment. */
export interface PaymentScope {
  /** Its `payment_id`. */
  row: string;
  /** It was accepted within this many milliseconds. */
  withinMs: number;
}

/** Carries an erasure into the kept commits, so that putting them back brings no payer back. */
@Injectable()
export class CopyOverwriter {
  constructor(private readonly kept: KeptCommits) {}

  /**
   * Gives rows other values in the copies that wrote them. Only copies that hold one of `texts` are read, such as
   * the literal of an id. Call it after the commit that wrote those values, so that a replay still ends with them.
   * Redis has to search each copy, so give the `scope` of rows that belong to one payment.
   */
  async overwrite(texts: readonly string[], edits: readonly RowEdit[], scope?: PaymentScope): Promise<void> {
    if (texts.length === 0) return;
    const { ofPayments, ofWebhooks } = await this.kept.list(scope?.withinMs);
    const ids = scope ? await this.withoutOtherPayments(ofPayments, scope) : [...ofPayments, ...ofWebhooks];
    for (let start = 0; start < ids.length; start += COPIES_PER_SEARCH) {
      for (const id of await this.kept.search(ids.slice(start, start + COPIES_PER_SEARCH), texts))
        while (!(await this.kept.rewrite(id, (sql) => overwriteCells(sql, edits))));
    }
  }

  /** Most bytes are those of new payments, and the rows of such a commit are numbered from its link's `first_row` on. */
  private async withoutOtherPayments(ids: string[], { row }: PaymentScope): Promise<string[]> {
    if (ids.length === 0) return [];
    // Positions count microseconds. A commit whose link is not read here is only searched without need.
    const links = await this.kept.linksAfter(String(1000 * timeOfCommit(ids[0])), ids.length);
    const inserts = links.filter(({ first_row }) => first_row !== null);
    const ownFirstRow = inserts
      .map(({ first_row }) => Number(first_row))
      .reduce((own, first) => (first <= Number(row) ? Math.max(own, first) : own), -Infinity);
    const others = new Set(
      inserts.filter(({ first_row }) => Number(first_row) !== ownFirstRow).map(({ id }) => id),
    );
    return ids.filter((id) => !others.has(id));
  }
}
