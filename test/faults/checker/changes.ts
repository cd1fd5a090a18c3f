import type { Books } from '../../support/provider-books.js';
import type { Change } from '../load/history.js';
import { scriptOf } from '../load/samples.js';
import type { Evidence, PaymentRow } from './checker.js';
import type { Findings } from './findings.js';
import { takeEvent } from './inbox.js';

/** A capture, a cancel or a refund as it is stored. The clients put a request's key into its reason. */
export interface ChangeRow {
  id: string;
  payment: string;
  kind: Change['kind'];
  status: string;
  amount: string | null;
  reason: string | null;
}

/** In ten-thousandths. */
function units(amount: string | null | undefined): bigint {
  const [whole, fraction = ''] = (amount ?? '0').split('.');
  return BigInt(whole + fraction.padEnd(4, '0'));
}

/** The column is null unless a capture named an amount. */
function captured({ status, amount, amount_captured }: PaymentRow): bigint {
  return ['succeeded', 'recorded'].includes(status) ? units(amount_captured ?? amount) : 0n;
}

export function scriptOfRow({ provider, payment_ref_no }: PaymentRow): string | undefined {
  return provider ? scriptOf(Number(payment_ref_no)) : undefined;
}

const fromCents = (cents: number) => BigInt(cents) * 100n;
const sum = (amounts: bigint[]) => amounts.reduce((total, amount) => total + amount, 0n);

function byPayment<Item extends { payment: string }>(items: Item[]) {
  const groups = new Map<string, Item[]>();
  for (const item of items) groups.set(item.payment, [...(groups.get(item.payment) ?? []), item]);
  return groups;
}

/** Holds the captures, cancels and refunds of each payment against the requests and the provider's account. */
export class ChangeChecker {
  private readonly requests: Map<string, Change[]>;
  private readonly rows: Map<string, ChangeRow[]>;

  constructor(
    private readonly evidence: Evidence,
    private readonly findings: Findings,
  ) {
    this.requests = byPayment(evidence.history.changes);
    this.rows = byPayment(evidence.changes);
  }

  /** A recorded payment has no books. */
  check(payment: PaymentRow, books: Books | undefined) {
    const [requests = [], rows = []] = [this.requests.get(payment.id), this.rows.get(payment.id)];
    const isExpiry = ({ kind, reason }: ChangeRow) =>
      scriptOfRow(payment) === 'absent' && kind === 'cancel' && reason === 'expired';
    for (const request of requests) this.checkRequest(request, rows, rows.some(isExpiry));
    // A cancel whose charge the provider has not received cancels the payment, and goes on asking until its
    // deadline in case the charge still arrives.
    const isWatching = ({ kind, status }: ChangeRow) =>
      kind === 'cancel' && status === 'pending' && payment.status === 'canceled';
    for (const row of rows) {
      if (!isExpiry(row) && !requests.some((request) => belongsTo(row, request)))
        this.findings.add('invented', `${row.id} of ${this.describe(payment)}`);
      if (!['succeeded', 'failed', 'rejected'].includes(row.status) && !isWatching(row))
        this.findings.add('drained', `${row.id} is still ${row.status}`);
    }
    const done = rows.filter((row) => row.status === 'succeeded' || isWatching(row));
    this.checkCapture(payment, books, done);
    const refunds = rows.filter(({ kind }) => kind === 'refund');
    this.checkRefunds(payment, books, refunds);
    for (const refund of refunds) this.checkEvents(payment, refund);
  }

  private describe(payment: PaymentRow): string {
    const { id } = payment;
    const asked = this.requests.get(id)?.map(({ kind, outcome, refusal }) => `${kind} ${refusal ?? outcome}`);
    const stored = this.rows.get(id)?.map(({ kind, status }) => `${kind} ${status}`);
    return `${id} (${scriptOfRow(payment) ?? 'recorded'}; asked: ${asked?.join(', ')}; stored: ${stored?.join(', ')})`;
  }

  private checkRequest(request: Change, rows: ChangeRow[], hasExpired: boolean) {
    const { kind, key, outcome, amount, id, attempts } = request;
    const own = rows.filter((row) => belongsTo(row, request));
    const name = `the ${kind} ${key} of ${request.payment}`;
    // A payment is canceled once, so a cancel that follows its expiry counts as a repeat and gets no row.
    const isRepeat = kind === 'cancel' && hasExpired;
    if (outcome === 'acknowledged' && own.length === 0 && !isRepeat) this.findings.add('lost', name);
    // A cancel has no key, so an attempt that follows one that was turned down is a request of its own.
    const mostRows = kind === 'cancel' ? attempts : 1;
    const standing = own.filter(({ status }) => status !== 'rejected' && status !== 'failed');
    if (own.length > mostRows || standing.length > 1) this.findings.add('doubled', name);
    for (const row of own) {
      if (outcome === 'refused') this.findings.add('invented', name);
      if ((amount && units(row.amount) !== units(amount)) || (id && row.id !== id))
        this.findings.add('altered', name);
    }
  }

  private checkCapture(payment: PaymentRow, books: Books | undefined, done: ChangeRow[]) {
    const fail = (problem: string) => this.findings.add('captures', `${this.describe(payment)} ${problem}`);
    const [capture, cancel] = ['capture', 'cancel'].map((kind) => done.find((row) => row.kind === kind));
    if ((payment.status === 'canceled') !== Boolean(cancel)) fail(`is ${payment.status}, against its cancel`);
    if (capture && cancel) fail('was both captured and canceled');
    if (!books) return;
    if (books.isOpen) fail('is still open at the provider');
    const received = sum(books.charges.map(fromCents));
    const expected = payment.status === 'succeeded' ? units(capture?.amount ?? payment.amount) : 0n;
    if (received !== expected || captured(payment) !== expected)
      fail(`shows ${payment.amount_captured} as captured, and the provider ${received} ten-thousandths`);
  }

  private checkRefunds(payment: PaymentRow, books: Books | undefined, refunds: ChangeRow[]) {
    const fail = (problem: string) => this.findings.add('refunds', `${this.describe(payment)} ${problem}`);
    const made = refunds.filter(({ status }) => status === 'succeeded');
    const total = sum(made.map(({ amount }) => units(amount)));
    if (total !== units(payment.amount_refunded)) fail(`shows ${payment.amount_refunded} as refunded`);
    const left = captured(payment) - total;
    if (left < 0n) fail('is over-refunded');
    // No script of these runs lets a refund fail, so what is left at the end was left at every earlier time too.
    for (const { id, status, amount } of refunds) {
      if (status === 'failed' || (status === 'rejected' && left > 0n && units(amount) <= left))
        this.findings.add('rejections', `${id} of ${this.describe(payment)} is ${status}`);
    }
    if (!books) return;
    const ours = made.map(({ id, amount }) => `${id} ${units(amount)}`);
    const theirs = books.refunds.map(({ id, amount }) => `${id} ${fromCents(amount)}`);
    if (ours.sort().join() !== theirs.sort().join()) fail(`has [${ours}], and the provider [${theirs}]`);
  }

  private checkEvents({ provider }: PaymentRow, { id, status }: ChangeRow) {
    const take = (type: string, optional = false) =>
      this.findings.add('events', ...takeEvent(this.evidence.subscribers.ofPayments, type, id, { optional }));
    // Only a refund that went to a provider was ever pending.
    if (provider && status !== 'pending') take('refund.pending', status === 'rejected');
    take(`refund.${status}`);
  }
}

/** A capture has no reason, and no payment gets two requests for one. */
function belongsTo(row: ChangeRow, { kind, key }: Change): boolean {
  return row.kind === kind && (kind === 'capture' || row.reason === key);
}
