import { hash } from 'node:crypto';
import { DEFAULT_CLIENT } from '#topology';
import { type AcceptedPayment, paymentIdOf } from '../model/payment-codec.js';
import { splitId } from '../model/payment-id.js';
import { ImportProblem } from './import-problem.js';
import { RepeatCounter } from './repeat-counter.js';
import type { ImportRow } from './row-reader.js';

export const KEY_TAKEN = new ImportProblem('The idempotency key of this row already names another payment');
/** Stripe's, PayPal's and Square's ids are longer. A shorter one may be a row number that each sheet starts anew. */
const UNIQUE_ID_LENGTH = 16;

export interface RowId {
  id: string;
  /** True if the row has a key or an id, and a row above has the same one and the same payment. */
  isRepeat: boolean;
  former?: FormerId;
}

/** How version 0.2 knew a row, where that may differ. */
export interface FormerId {
  /** Few rows need the id, so it is worked out on demand. */
  id: () => string;
  /** The date that the payment was stored with, unless the row has a key. */
  moment?: number;
  /** A payment with that id is this row's. Otherwise it may differ in what that version did not read. */
  isCertain: boolean;
}

/**
 * Gives the rows of one file their ids. An id depends neither on a row's place nor on who imports the file or from
 * which zone, so a second import finds what the first has stored. Ids are stored, so none of this can change.
 */
export class RowIds {
  private readonly seen: RepeatCounter;
  private seenFormerly?: RepeatCounter;

  constructor(private readonly expectedRows: number) {
    this.seen = new RepeatCounter(expectedRows);
  }

  /** `basic` is the row as version 0.2 read it: `row` itself if it has no further columns, and undefined if it could not. */
  of(row: ImportRow, basic: ImportRow | undefined): RowId | ImportProblem {
    const { id, key, foreignId, time } = row;
    const payment = row.payment!;
    if (id !== undefined) return this.given(id);
    if (key !== undefined) {
      const identity = this.given(keyedId(payment, key));
      if (identity instanceof ImportProblem || !basic || basic === row) return identity;
      return { ...identity, former: { id: () => keyedId(basic.payment!, key), isCertain: true } };
    }
    const content = contentOf(payment, time?.asWritten);
    const isUnique = foreignId !== undefined && foreignId.length >= UNIQUE_ID_LENGTH;
    const digest = digestOf(
      foreignId === undefined ? content : `\0${foreignId}\0${isUnique ? payment.amount : content}`,
    );
    const earlier = this.seen.count(digest);
    // The second of two equal rows is a payment of its own, unless an id says that they are one.
    const isRepeat = foreignId !== undefined && earlier > 0;
    return {
      id: numberedId(digest, isRepeat ? 0 : earlier),
      isRepeat,
      former: basic && this.former(row, basic, earlier),
    };
  }

  private former(row: ImportRow, basic: ImportRow, earlier: number): FormerId | undefined {
    const moment = basic.time?.moment;
    if (basic === row) {
      const id = (): string => numberedId(digestOf(contentOf(row.payment!, moment)), earlier);
      return moment === row.time?.asWritten ? undefined : { id, moment, isCertain: true };
    }
    const content = contentOf(basic.payment!, moment);
    const digest = digestOf(content);
    const id = numberedId(digest, (this.seenFormerly ??= new RepeatCounter(this.expectedRows)).count(digest));
    const isCertain = !row.foreignId && content === contentOf(row.payment!, row.time?.moment);
    return { id: () => id, moment, isCertain };
  }

  private given(id: string): RowId | ImportProblem {
    const { keyHash, fingerprint } = splitId(id);
    const isKeyTaken = this.seen.count(keyHash) > 0;
    const isRepeat = this.seen.count(fingerprint) > 0;
    return isKeyTaken && !isRepeat ? KEY_TAKEN : { id, isRepeat: isKeyTaken };
  }
}

function keyedId(payment: AcceptedPayment, key: string): string {
  return paymentIdOf({ ...payment, client: DEFAULT_CLIENT }, key);
}

/** All but the client, in one spelling. A file with a NUL is refused, and JSON escapes one, so no part holds one. */
function contentOf(payment: AcceptedPayment, time: number | undefined): string {
  const { first_name, last_name, payer_name, payment_mode, payment_ref_no, amount, currency, metadata } =
    payment;
  const entries = metadata && JSON.stringify(Object.entries(metadata).sort(([a], [b]) => (a < b ? -1 : 1)));
  return [
    first_name ?? payer_name,
    last_name,
    payment_mode,
    payment_ref_no,
    amount,
    currency,
    entries,
    // V8 keeps the usual text of a large number until a full collection, which costs an import 20 MB.
    time?.toFixed(),
  ].join('\0');
}

/** No client's key can start with a line break. An accent may be saved as a mark of its own. */
function digestOf(content: string): string {
  return hash('sha256', `\nimport\n${content.normalize()}`);
}

function numberedId(digest: string, earlier: number): string {
  const digits = earlier === 0 ? digest : hash('sha256', `\nimport\n${earlier}\n${digest}`);
  return `pay_${digits.slice(0, 40)}`;
}
