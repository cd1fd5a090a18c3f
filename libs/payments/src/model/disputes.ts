import { ApiProperty } from '@nestjs/swagger';
import { toTenThousandths } from './money.js';
import type { DisputeRecord } from './provider.js';

const CLOSED = ['won', 'lost', 'warning_closed', 'prevented'];
/** For an adapter that does not say whether the money is taken. An inquiry's status starts with `warning_`. */
const TAKING = ['needs_response', 'under_review', 'lost'];

export class DisputeView {
  @ApiProperty({ description: "The provider's id of the dispute" })
  id!: string;

  @ApiProperty({ description: "In the provider's words", example: 'needs_response' })
  status!: string;

  @ApiProperty({ example: '40.0000' })
  amount!: string;

  @ApiProperty({ description: "It can differ from the payment's" })
  currency!: string;

  @ApiProperty({ type: String, nullable: true })
  reason!: string | null;

  @ApiProperty({ description: 'Whether the provider holds the amount now, so that it cannot be refunded' })
  taken!: boolean;
}

/** What the provider last said of one dispute. */
export interface KnownDispute {
  provider_id: string;
  status: string;
  amount: string;
  currency: string;
  reason: string | null;
  /** Whether the provider holds the amount now. */
  taken: boolean;
  /** When the provider saw it so, in milliseconds since 1970. */
  as_of: number;
}

/**
 * The column `dispute`: the dispute that most needs attention, with the payment's other disputes inside it. Rows
 * and events of release 0.2 have only a status, an amount, a reason, `provider_id` and `as_of`.
 */
export interface StoredDispute extends Partial<KnownDispute> {
  status: string;
  amount: string;
  reason: string | null;
  others?: KnownDispute[];
}

export interface DisputedPayment {
  dispute: StoredDispute | null;
  currency: string | null;
}

/** Those that most need attention come first. */
export function disputesOf({ dispute, currency }: DisputedPayment): KnownDispute[] {
  if (!dispute) return [];
  const { others = [], ...first } = dispute;
  const defaults = {
    provider_id: '',
    currency: currency ?? '',
    taken: TAKING.includes(first.status),
    as_of: 0,
  };
  return [{ ...defaults, ...first }, ...others];
}

/** The payment's `dispute` after a provider's report, which may come twice, late or out of order. */
export function withDispute(
  payment: DisputedPayment,
  record: DisputeRecord,
  at: Date,
): { dispute: StoredDispute | null; isNews: boolean } {
  const { providerId, status, amount, currency, reason = null, asOf = at.getTime() } = record;
  const taken = record.withdrawn ?? TAKING.includes(status);
  const reported = { provider_id: providerId, status, amount, currency, reason, taken, as_of: asOf };
  const all = disputesOf(payment);
  const known = all.find(({ provider_id }) => provider_id === providerId);
  // Providers give times in whole seconds, so of two reports from one second, the closing one is the later.
  if (known && (asOf < known.as_of || (asOf === known.as_of && CLOSED.includes(known.status)))) {
    return { dispute: payment.dispute, isNews: false };
  }
  const [first, ...others] = [...all.filter((each) => each !== known), reported].sort(
    (a, b) => urgency(b) - urgency(a) || a.provider_id.localeCompare(b.provider_id),
  );
  const isNews = (['status', 'amount', 'currency', 'taken'] as const).some(
    (field) => known?.[field] !== reported[field],
  );
  return { dispute: others.length > 0 ? { ...first, others } : first, isNews };
}

export function toDisputeView({
  provider_id,
  status,
  amount,
  currency,
  reason,
  taken,
}: KnownDispute): DisputeView {
  return { id: provider_id, status, amount, currency, reason, taken };
}

export function disputeViews(payment: DisputedPayment): {
  dispute: DisputeView | null;
  disputes: DisputeView[];
} {
  const disputes = disputesOf(payment).map(toDisputeView);
  return { dispute: disputes.at(0) ?? null, disputes };
}

/**
 * What disputes have taken of the payment, in ten-thousandths. An amount in another currency cannot be set against
 * the payment's, so such a dispute counts as taking all of it.
 */
export function takenByDisputes(payment: DisputedPayment & { amount: string | null }): bigint {
  let sum = 0n;
  for (const { taken, amount, currency } of disputesOf(payment)) {
    if (taken) sum += toTenThousandths(currency === payment.currency ? amount : payment.amount!);
  }
  return sum;
}

function urgency({ status, taken }: KnownDispute): number {
  if (status.endsWith('needs_response')) return taken ? 4 : 3;
  if (!CLOSED.includes(status)) return 2;
  return taken ? 1 : 0;
}
