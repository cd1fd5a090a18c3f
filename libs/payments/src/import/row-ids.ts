import { hash } from 'node:crypto';
import { DEFAULT_CLIENT } from '#topology';
import { paymentIdOf } from '../model/payment-codec.js';
import { splitId } from '../model/payment-id.js';
import { ImportProblem } from './import-problem.js';
import { toAcceptedPayment } from './imported-payment.js';
import { RepeatCounter } from './repeat-counter.js';
import type { ImportRow } from './row-reader.js';

export const KEY_TAKEN = new ImportProblem('The idempotency key of this row already names another payment');

export interface RowId {
  id: string;
  /** True if the row has a key or an id, and a row above has the same one and the same payment. */
  isRepeat: boolean;
}

/**
 * Gives the rows of one file their ids. An id depends neither on a row's place nor on who imports the file, so a
 * second import finds what the first has stored. Ids are stored, so none of this can change.
 */
export class RowIds {
  private readonly seen: RepeatCounter;

  constructor(expectedRows: number) {
    this.seen = new RepeatCounter(expectedRows);
  }

  /** `content` is the `contentOf` the row's payment. */
  of({ payment, id, key }: ImportRow, content: string): RowId | ImportProblem {
    if (id !== undefined) return this.given(id);
    if (key !== undefined)
      return this.given(paymentIdOf({ ...toAcceptedPayment(payment), client: DEFAULT_CLIENT }, key));
    // No client's key can start with a line break. An accent may be saved as a mark of its own.
    const first = hash('sha256', `\nimport\n${content.normalize()}`);
    // The second of two equal rows is a payment of its own.
    const earlier = this.seen.count(first);
    const digits = earlier === 0 ? first : hash('sha256', `\nimport\n${earlier}\n${first}`);
    return { id: `pay_${digits.slice(0, 40)}`, isRepeat: false };
  }

  private given(id: string): RowId | ImportProblem {
    const { keyHash, fingerprint } = splitId(id);
    const isKeyTaken = this.seen.count(keyHash) > 0;
    const isRepeat = this.seen.count(fingerprint) > 0;
    return isKeyTaken && !isRepeat ? KEY_TAKEN : { id, isRepeat: isKeyTaken };
  }
}
