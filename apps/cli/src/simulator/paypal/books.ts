import type { Reply } from '../scenario.js';
import {
  type Account,
  type Amount,
  type Capture,
  type Dispute,
  newId,
  type Sale,
  timeOf,
} from './account.js';
import { errorReply, found } from './reply.js';

const LONGEST_SEARCH_MS = 31 * 86_400_000;

/** Adds a line to the report of transactions. */
export function book(
  sale: Sale,
  code: string,
  id: string,
  amount: Amount,
  relatedId?: string,
  fee?: Amount,
): void {
  const [{ custom_id, description }] = sale.request.purchase_units;
  sale.transactions.push({
    transaction_id: id,
    transaction_event_code: code,
    transaction_status: 'S',
    transaction_initiation_date: timeOf().replace('Z', '+0000'),
    transaction_amount: amount,
    fee_amount: fee,
    custom_field: custom_id,
    transaction_subject: description,
    ...(relatedId && { paypal_reference_id: relatedId, paypal_reference_id_type: 'TXN' }),
  });
}

export function openDispute(account: Account, sale: Sale, capture: Capture, amount: Amount): Dispute {
  const now = new Date().toISOString();
  const dispute: Dispute = {
    dispute_id: `PP-D-${newId()}`,
    status: 'WAITING_FOR_SELLER_RESPONSE',
    reason: 'UNAUTHORISED',
    dispute_amount: amount,
    create_time: now,
    update_time: now,
    disputed_transactions: [{ seller_transaction_id: capture.id, custom: capture.custom_id }],
  };
  sale.disputes.push(dispute);
  account.save(sale, 'CUSTOMER.DISPUTE.CREATED', dispute);
  return dispute;
}

/** The reports of transactions and of disputes, with PayPal's limits. */
export class Reports {
  /** How far the report of transactions is behind. At PayPal it is up to three hours. */
  lagMs = 0;
  mostResults = 10_000;

  constructor(private readonly account: Account) {}

  transactions(query: URLSearchParams): Reply {
    const [start, end] = ['start_date', 'end_date'].map((name) => Date.parse(query.get(name) ?? ''));
    const [size, page] = [Number(query.get('page_size') ?? 100), Number(query.get('page') ?? 1)];
    if (!(end - start <= LONGEST_SEARCH_MS && start <= end && size <= 500))
      return errorReply(400, 'INVALID_REQUEST');
    const refreshedAt = Date.now() - this.lagMs;
    if (start > refreshedAt) return errorReply(404, 'INVALID_REQUEST');
    const matches = this.account
      .all()
      .flatMap(({ transactions }) => transactions)
      .filter(
        ({ transaction_initiation_date: date }) =>
          Date.parse(date) >= start && Date.parse(date) <= Math.min(end, refreshedAt),
      );
    if (matches.length > this.mostResults) return errorReply(400, 'RESULTSET_TOO_LARGE');
    return found({
      transaction_details: matches
        .slice((page - 1) * size, page * size)
        .map((transaction_info) => ({ transaction_info })),
      last_refreshed_datetime: new Date(refreshedAt).toISOString(),
      page,
      total_items: matches.length,
      total_pages: Math.ceil(matches.length / size),
    });
  }

  disputes(query: URLSearchParams): Reply {
    const since = Date.parse(query.get('start_time') ?? '') || 0;
    const matches = this.account
      .all()
      .flatMap(({ disputes }) => disputes.filter(({ create_time }) => Date.parse(create_time) >= since));
    const start = Number(query.get('next_page_token'));
    const end = start + Math.min(Number(query.get('page_size') ?? 10), 50);
    const next = new URLSearchParams({ ...Object.fromEntries(query), next_page_token: String(end) });
    return found({
      items: matches
        .slice(start, end)
        .map((dispute) => ({ ...dispute, disputed_transactions: undefined, dispute_outcome: undefined })),
      links:
        end < matches.length
          ? [{ rel: 'next', href: `${this.account.baseUrl()}/v1/customer/disputes?${next}` }]
          : [],
    });
  }
}
