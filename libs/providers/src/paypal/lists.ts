import type { ChargeRecord, FeeRecord, ListCall, ListedPeriod, ProviderRecord } from '#payments';
import { moneyOf } from './amounts.js';
import { recordOfDispute, recordOfRefund } from './answers.js';
import { type PayPalApi, PayPalError } from './api.js';
import type {
  Amount,
  Authorization,
  Capture,
  Dispute,
  Link,
  Order,
  Refund,
  SearchPage,
  Transaction,
} from './objects.js';
import { orderRefOf } from './parameters.js';
import { AUTHORIZATIONS, CAPTURES, DISPUTES, ORDERS, REFUNDS, TRANSACTIONS } from './paths.js';

const DAY_MS = 86_400_000;
const LONGEST_SEARCH_MS = 31 * DAY_MS;
/** PayPal lists the disputes of the last 180 days. */
const OLDEST_DISPUTE_MS = 179 * DAY_MS;

// Event codes of transactions.
const PAYMENT = /^T00/;
const REFUND = 'T1107';
/** A payment that PayPal reversed, and a chargeback. */
const REVERSALS = ['T1106', 'T1201'];
/** What follows a chargeback: it is reversed, reimbursed, upheld after all, or canceled. */
const AFTER_CHARGEBACK = ['T1202', 'T1205', 'T1207', 'T1208'];
/** A fee that is no part of a payment, and a fee that is given back. */
const FEE = /^T(01\d\d|110[89])$/;

/** Reads a period of PayPal's books, for a reconciliation. */
export class PayPalLists {
  constructor(private readonly api: PayPalApi) {}

  async *records(period: ListedPeriod, call: ListCall): AsyncIterable<ProviderRecord> {
    for await (const transaction of this.transactions(period, call)) {
      const record = await this.recordOf(transaction, call.signal);
      if (record) yield record;
    }
    yield* this.disputes(period, call.signal);
  }

  async *fees(period: ListedPeriod, call: ListCall): AsyncIterable<FeeRecord> {
    for await (const transaction of this.transactions(period, call)) {
      const { transaction_id: id, transaction_event_code: code, transaction_status: status } = transaction;
      if (status === 'P' || status === 'D') continue;
      const { transaction_amount: amount, fee_amount: fee } = transaction;
      // A transaction's id is not unique: it can come with several codes.
      const providerId = `${id}:${code}`;
      const entry = (money: Amount): FeeRecord => ({
        providerId,
        ...moneyOf(money),
        ...(money.value.startsWith('-') && { amount: `-${moneyOf(money).amount}` }),
        bookedAt: isoTime(transaction.transaction_initiation_date),
        chargeProviderId: PAYMENT.test(code) ? id : transaction.paypal_reference_id,
        paymentId: transaction.custom_field,
      });
      const charged = FEE.test(code) ? amount : fee;
      if (charged && /[1-9]/.test(charged.value)) yield entry(charged);
      // Nothing says which reversal such a line undoes, so it is booked by itself and the reversal stays as it is.
      const isGivenBack = REVERSALS.includes(code) && !amount.value.startsWith('-');
      if (isGivenBack || AFTER_CHARGEBACK.includes(code))
        yield { ...entry(amount), providerId: `${providerId}:amount`, kind: 'dispute' };
    }
  }

  /** The report lacks the purchase's reference, which only its order shows. */
  async sentWith(charge: ChargeRecord, signal: AbortSignal): Promise<ChargeRecord['sentWith']> {
    const capture = await this.api.find<Capture>(CAPTURES, charge.providerId, signal);
    // The reference of a charge that is being adopted was written by another program.
    const isOurs = capture?.custom_id === charge.paymentId;
    const orderId = isOurs && capture?.supplementary_data?.related_ids?.order_id;
    const order = orderId && (await this.api.find<Order>(ORDERS, orderId, signal));
    return order ? { orderRef: orderRefOf(order) } : undefined;
  }

  private async recordOf(transaction: Transaction, signal: AbortSignal): Promise<ProviderRecord | undefined> {
    const { transaction_id: id, transaction_event_code: code, paypal_reference_id: related } = transaction;
    const isIncoming = !transaction.transaction_amount.value.startsWith('-');
    if (transaction.transaction_status === 'D') return undefined;
    const createdAt = isoTime(transaction.transaction_initiation_date);
    const status = transaction.transaction_status === 'P' ? 'processing' : 'succeeded';
    const money = moneyOf(transaction.transaction_amount);
    const fields = { providerId: id, ...money, status, createdAt, movedAt: createdAt } as const;

    if (PAYMENT.test(code) && isIncoming) {
      const isAfterAuthorization = related && transaction.paypal_reference_id_type === 'TXN';
      const authorization = isAfterAuthorization
        ? await this.api.find<Authorization>(AUTHORIZATIONS, related, signal)
        : undefined;
      return {
        kind: 'charge',
        ...fields,
        ...(authorization && moneyOf(authorization.amount)),
        amountCaptured: money.amount,
        paymentId: transaction.custom_field,
        sentWith: { reference: transaction.transaction_subject },
      };
    }
    if (isIncoming || (code !== REFUND && !REVERSALS.includes(code))) return undefined;
    // The report lacks a refund's own `custom_id`, which tells Paybelt's refunds from the dashboard's.
    const refund = code === REFUND ? await this.api.find<Refund>(REFUNDS, id, signal) : undefined;
    if (refund) return { ...recordOfRefund(refund), createdAt };
    return { kind: 'refund', ...fields, chargeProviderId: related, reversal: code !== REFUND };
  }

  /** PayPal's times are whole seconds, and its search includes both ends. */
  private async *transactions({ from, to }: ListedPeriod, call: ListCall): AsyncIterable<Transaction> {
    const [first, last] = [
      Math.ceil(+from / 1000) * 1000,
      Math.ceil(Math.min(+to, Date.now()) / 1000) * 1000,
    ];
    let completeUntil = +to;
    const lagsFrom = (time: number): void => void (completeUntil = Math.min(completeUntil, time));
    for (let start = first; start < last; start += LONGEST_SEARCH_MS) {
      yield* this.search(start, Math.min(start + LONGEST_SEARCH_MS, last), call.signal, lagsFrom);
    }
    if (completeUntil < +to) call.reportCompleteUntil?.(new Date(completeUntil));
  }

  private async *search(
    start: number,
    end: number,
    signal: AbortSignal,
    lagsFrom: (time: number) => void,
  ): AsyncIterable<Transaction> {
    const dates = { start_date: inSeconds(start), end_date: inSeconds(end - 1000) };
    for (let page = 1, pages = 1; page <= pages; page++) {
      let found: SearchPage;
      try {
        const query = new URLSearchParams({ ...dates, page_size: '500', page: String(page) });
        found = await this.api.get<SearchPage>(`${TRANSACTIONS}?${query}`, signal);
      } catch (error) {
        // PayPal answers 404 for a start that its report has not reached yet.
        if (error instanceof PayPalError && error.statusCode === 404) return lagsFrom(start);
        const middle = start + Math.floor((end - start) / 2000) * 1000;
        if ((error as PayPalError).reason !== 'RESULTSET_TOO_LARGE' || middle === start) throw error;
        yield* this.search(start, middle, signal, lagsFrom);
        return yield* this.search(middle, end, signal, lagsFrom);
      }
      pages = found.total_pages ?? 1;
      if (found.last_refreshed_datetime) lagsFrom(Date.parse(found.last_refreshed_datetime));
      for (const { transaction_info } of found.transaction_details ?? []) yield transaction_info;
    }
  }

  private async *disputes({ from, to }: ListedPeriod, signal: AbortSignal): AsyncIterable<ProviderRecord> {
    const start = Math.max(+from, Date.now() - OLDEST_DISPUTE_MS);
    if (start >= Math.min(+to, Date.now())) return;
    let query: string | undefined =
      `?${new URLSearchParams({ start_time: new Date(start).toISOString(), page_size: '50' })}`;
    while (query) {
      const { items = [], links = [] }: { items?: Dispute[]; links?: Link[] } = await this.api.get(
        DISPUTES + query,
        signal,
      );
      for (const { dispute_id, create_time } of items) {
        // The list lacks a dispute's transaction and outcome.
        if (Date.parse(create_time) < +to)
          yield recordOfDispute(await this.api.get(`${DISPUTES}/${dispute_id}`, signal));
      }
      const next = links.find(({ rel }) => rel === 'next');
      query = next && new URL(next.href).search;
    }
  }
}

function inSeconds(time: number): string {
  return new Date(time).toISOString().replace(/\.\d+/, '');
}

/** The report writes a zone as `+0000`. */
function isoTime(text: string): string {
  return new Date(text).toISOString();
}
