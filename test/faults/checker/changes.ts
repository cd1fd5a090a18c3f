import type { Change } from '../load/history.js';
import type { Evidence, PaymentRow } from './checker.js';
import type { Findings } from './findings.js';

/** A capture, a cancel or a refund as it is stored. The clients put a request's key into its reason. */
export interface ChangeRow {
  id: string;
  payment: string;
  kind: Change['kind'];
  status: string;
  amount: string | null;
  reason: string | null;
}

/** What the provider holds for a payment. Amounts are in cents. */
export interface ProviderAccount {
  chargesOf(paymentId: string): number;
  intentsOf(paymentId: string): { status: string; amount_received: number }[];
  refundsOf(paymentId: string): { amount: number; metadata: Record<string, string> }[];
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

  check(payment: PaymentRow) {
    const [requests = [], rows = []] = [this.requests.get(payment.id), this.rows.get(payment.id)];
    for (const request of requests) this.checkRequest(request, rows);
    for (const row of rows) {
      if (!requests.some((request) => belongsTo(row, request))) this.findings.add('invented', row.id);
      if (!['succeeded', 'failed', 'rejected'].includes(row.status))
        this.findings.add('drained', `${row.id} is still ${row.status}`);
    }
    const done = rows.filter(({ status }) => status === 'succeeded');
    this.checkCapture(payment, done);
    this.checkRefunds(
      payment,
      done.filter(({ kind }) => kind === 'refund'),
    );
    for (const row of rows) if (row.kind === 'refund') this.checkEvents(row);
  }

  private describe({ id, payment_method }: PaymentRow): string {
    const asked = this.requests.get(id)?.map(({ kind, outcome, refusal }) => `${kind} ${refusal ?? outcome}`);
    const stored = this.rows.get(id)?.map(({ kind, status }) => `${kind} ${status}`);
    return `${id} (${payment_method}; asked: ${asked?.join(', ')}; stored: ${stored?.join(', ')})`;
  }

  private checkRequest(request: Change, rows: ChangeRow[]) {
    const { kind, key, outcome, amount, id } = request;
    const own = rows.filter((row) => belongsTo(row, request));
    // A capture or a cancel has no key, so a repeat of one that was rejected is rejected in a row of its own.
    const counted = kind === 'refund' ? own : own.filter(({ status }) => status === 'succeeded');
    const name = `the ${kind} ${key} of ${request.payment}`;
    if (outcome === 'acknowledged' && own.length === 0) this.findings.add('lost', name);
    if (counted.length > 1) this.findings.add('doubled', name);
    for (const row of own) {
      if (outcome === 'refused' && row.status === 'succeeded') this.findings.add('invented', name);
      if ((amount && units(row.amount) !== units(amount)) || (id && row.id !== id))
        this.findings.add('altered', name);
    }
  }

  private checkCapture(payment: PaymentRow, done: ChangeRow[]) {
    const fail = (problem: string) => this.findings.add('captures', `${this.describe(payment)} ${problem}`);
    const [capture, cancel] = ['capture', 'cancel'].map((kind) => done.find((row) => row.kind === kind));
    if ((payment.status === 'canceled') !== Boolean(cancel)) fail(`is ${payment.status}, against its cancel`);
    if (capture && cancel) fail('was both captured and canceled');
    if (!payment.provider) return;
    const intents = this.evidence.provider.intentsOf(payment.id);
    if (intents.some(({ status }) => status === 'requires_capture'))
      fail('still holds money at the provider');
    const received = sum(intents.map(({ amount_received }) => fromCents(amount_received)));
    const expected = payment.status === 'succeeded' ? units(capture?.amount ?? payment.amount) : 0n;
    if (received !== expected || captured(payment) !== expected)
      fail(`shows ${payment.amount_captured} as captured, and the provider ${received} ten-thousandths`);
  }

  private checkRefunds(payment: PaymentRow, refunds: ChangeRow[]) {
    const fail = (problem: string) => this.findings.add('refunds', `${this.describe(payment)} ${problem}`);
    const total = sum(refunds.map(({ amount }) => units(amount)));
    if (total !== units(payment.amount_refunded)) fail(`shows ${payment.amount_refunded} as refunded`);
    if (total > captured(payment)) fail('is over-refunded');
    if (!payment.provider) return;
    const ours = refunds.map(({ id, amount }) => `${id} ${units(amount)}`);
    const theirs = this.evidence.provider
      .refundsOf(payment.id)
      .map(({ amount, metadata }) => `${metadata.paybelt_refund_id} ${fromCents(amount)}`);
    if (ours.sort().join() !== theirs.sort().join()) fail(`has [${ours}], and the provider [${theirs}]`);
  }

  private checkEvents({ id, status }: ChangeRow) {
    for (const inbox of this.evidence.subscribers.ofPayments) {
      // Only a refund that went to a provider was ever pending.
      inbox.take('refund.pending', id);
      if (!inbox.take(`refund.${status}`, id))
        this.findings.add('events', `${inbox.name} lacks refund.${status} of ${id}`);
    }
  }
}

function belongsTo(row: ChangeRow, { kind, key }: Change): boolean {
  return row.kind === kind && (kind !== 'refund' || row.reason === key);
}
