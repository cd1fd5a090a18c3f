import { Injectable } from '@nestjs/common';
import { Between } from 'typeorm';
import { ClientSettings, Database } from '#platform';
import { STORED_STATUSES } from '#topology';
import { currencyDecimals } from '../model/money.js';
import { hashKey, idRangeOfKey, keyAtPosition, keyOfClient, parseId } from '../model/payment-id.js';
import { toView } from '../model/payment-view.js';
import { Payment } from '../model/payment.entity.js';
import {
  amountsMeantBy,
  type Condition,
  hasAmount,
  hasMetadataValue,
  hasName,
  hasReferenceNumber,
  hasValue,
} from './conditions.js';
import { type FoundPayment, PaymentFinder } from './payment-finder.js';
import { PaymentLists } from './payment-lists.js';
import { parseWrittenAmount } from '../model/written-amount.js';

const ID_DIGITS = 40;
// Lists print the first ten digits and an ellipsis. Fewer than eight would match strangers among millions.
const SHORTENED_ID = /^(?:pay_)?([0-9a-f]{8,40})(?:…|\.\.\.)?$/;

/** Finds payments by one text, which can be anything that a payer or a colleague knows of them. */
@Injectable()
export class PaymentSearch {
  constructor(
    private readonly database: Database,
    private readonly finder: PaymentFinder,
    private readonly lists: PaymentLists,
    private readonly clients: ClientSettings,
  ) {}

  /** Payments that the text identifies come first, and then those that it describes, newest first. */
  async find(query: string, limit: number, cursor?: string): Promise<FoundPayment[]> {
    const selection = { statuses: STORED_STATUSES, alternatives: descriptionsIn(query.trim()) };
    const [identified, firstPage] = await Promise.all([
      this.identifiedBy(query),
      cursor === undefined ? this.lists.page(selection, limit) : undefined,
    ]);
    const cursorAt = identified.findIndex(({ id }) => id === cursor);
    const isPastThem = cursor !== undefined && cursorAt < 0;
    const described =
      firstPage ??
      (await this.lists.page(selection, limit + identified.length, isPastThem ? cursor : undefined));
    const ids = new Set(identified.map(({ id }) => id));
    return [
      ...(isPastThem ? [] : identified.slice(cursorAt + 1)),
      ...described.filter(({ id }) => !ids.has(id)).map(toView),
    ].slice(0, limit);
  }

  /** By an id or its start, by the idempotency key of any client, or by the provider's id. */
  private async identifiedBy(query: string): Promise<FoundPayment[]> {
    const text = query.trim();
    const keys = this.keysMeantBy(query);
    // Redis is asked first, so that a payment on its way is seen in one or the other. Rows are found without Redis.
    const waiting = await Promise.all(
      keys.map((key) => this.finder.waitingUnder(hashKey(key)).catch(() => undefined)),
    );
    const id = parseId(text);
    const idRanges = [...keys.map(idRangeOfKey), ...idRangeOfStart(text)];
    const [byId, stored] = await Promise.all([
      id && this.finder.find(id),
      this.database.run((manager) =>
        manager.find(Payment, {
          where: [{ provider_id: text }, ...idRanges.map((range) => ({ id: Between(...range) }))],
          order: { payment_date: 'DESC', payment_id: 'DESC' },
        }),
      ),
    ]);
    const found = [...waiting, byId, ...stored.map(toView)].filter((each) => typeof each === 'object');
    return [...new Map(found.map((payment) => [payment.id, payment])).values()];
  }

  /** `KEY[3]` also means the fourth payment of the batch that was sent under the header KEY. */
  private keysMeantBy(query: string): string[] {
    const [, batchKey, position] = /^(.+)\[(\d+)\]$/.exec(query.trim()) ?? [];
    const keys = new Set([query, query.trim()]);
    if (batchKey) keys.add(keyAtPosition(batchKey, Number(position)));
    return this.clients.names.flatMap((client) => [...keys].map((key) => keyOfClient(client, key)));
  }
}

function idRangeOfStart(text: string): [first: string, last: string][] {
  const digits = SHORTENED_ID.exec(text.toLowerCase())?.[1];
  return digits ? [[`pay_${digits.padEnd(ID_DIGITS, '0')}`, `pay_${digits.padEnd(ID_DIGITS, 'f')}`]] : [];
}

/** The text as a reference or its number, a metadata value, a name, an amount, or a name beside an amount. */
function descriptionsIn(text: string): Condition[][] {
  const whole = [
    hasValue('payment_ref_no', text),
    hasReferenceNumber(text),
    hasValue('order_ref', text),
    hasMetadataValue(text),
    hasName(text),
  ];
  return [...whole.flatMap((condition) => (condition ? [[condition]] : [])), ...amountsIn(text)];
}

/** The words with digits are the amount, and the others are its currency or the payer's name. */
function amountsIn(text: string): Condition[][] {
  const words = text.split(/\s+/);
  const isNumber = (word: string): boolean => /\d/.test(word);
  const [first, last] = [words.findIndex(isNumber), words.findLastIndex(isNumber)];
  if (first < 0) return [];
  const [before, amount, after] = [
    words.slice(0, first),
    words.slice(first, last + 1).join(' '),
    words.slice(last + 1),
  ];
  // In `INV1001` the letters are no currency, and the digits no amount.
  if (!isCurrency(parseWrittenAmount(amount)?.currencySign?.toUpperCase() ?? '€')) return [];

  if (isCurrency(after.at(0)?.toUpperCase() ?? '')) after.shift();
  if (isCurrency(before.at(-1) ?? '')) before.pop();
  const payer = (name: string[]): Condition | undefined => hasName([...name, ...after].join(' '));
  const readings = [[payer(before)]];
  // In `ron 80` and `usd 80`, a word that is not in capitals may be a name or a currency.
  const code = before.at(-1)?.toUpperCase() ?? '';
  if (isCurrency(code)) readings.push([payer(before.slice(0, -1)), hasValue('currency', code)]);
  return amountsMeantBy(amount).flatMap((each) =>
    readings.map((others) => [
      hasAmount(each, { orCaptured: true }),
      ...others.flatMap((other) => other ?? []),
    ]),
  );
}

function isCurrency(word: string): boolean {
  return /\p{Sc}/u.test(word) || currencyDecimals(word) !== undefined;
}
