import { hash } from 'node:crypto';
import { DEFAULT_CLIENT } from '#topology';
import { canonicalText, paymentIdOf } from '../intake/payment-codec.js';
import { splitId } from '../payment-id.js';
import { ImportProblem } from './import-problem.js';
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
  private readonly seen = new RepeatCounter();

  of({ payment, id, key }: ImportRow): RowId | ImportProblem {
    if (id !== undefined) return this.given(id);
    if (key !== undefined) return this.given(paymentIdOf({ ...payment, client: DEFAULT_CLIENT }, key));
    // The second of two equal rows is a payment of its own. No client's key can start with a line break.
    const content = hash('sha256', `\nimport\n${canonicalText(payment)}`);
    const earlier = this.seen.count(content);
    const digits = earlier === 0 ? content : hash('sha256', `\nimport\n${earlier}\n${content}`);
    return { id: `pay_${digits.slice(0, 40)}`, isRepeat: false };
  }

  private given(id: string): RowId | ImportProblem {
    const { keyHash, fingerprint } = splitId(id);
    const isKeyTaken = this.seen.count(keyHash) > 0;
    const isRepeat = this.seen.count(fingerprint) > 0;
    return isKeyTaken && !isRepeat ? KEY_TAKEN : { id, isRepeat: isKeyTaken };
  }
}
