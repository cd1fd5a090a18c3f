import type { NewEvent } from '../events/event-log.js';
import { disputesOf } from '../model/disputes.js';
import { toTenThousandths } from '../model/money.js';
import type { Operation } from '../model/operation.entity.js';
import { capturedAmount, type Payment } from '../model/payment.entity.js';
import type { NewMovement } from './booking.js';

interface State {
  payment: Payment;
  operations: readonly Operation[];
}

/** What the books need to know of a change of one payment. */
export interface BookedChange extends State {
  before: State;
  /** `movedAt` is when the money moved, if the provider has said so. */
  events: readonly (NewEvent & { movedAt?: Date })[];
}

type Difference = Pick<NewMovement, 'kind' | 'amount' | 'currency' | 'sourceId'>;

/** Each event holds the payment as it then was, and money has moved wherever that differs from the event before. */
export function movementsOf({ before, operations, events }: BookedChange): NewMovement[] {
  return events.flatMap(({ payment, refund, at, movedAt = at }, index) => {
    const previous = events[index - 1]?.payment ?? before.payment;
    const operation = operations.find(({ id }) => id === refund?.id);
    return [
      captured(previous, payment),
      refunded(previous, payment, operation),
      ...disputed(previous, payment),
    ]
      .filter(({ amount }) => amount !== 0n)
      .map(({ kind, amount, currency, sourceId }, place) => ({
        kind,
        amount,
        currency,
        sourceId,
        payment,
        number: String(2 * payment.revision + place),
        provider: payment.provider,
        movedAt,
        learnedAt: at,
      }));
  });
}

function captured(before: Payment, after: Payment): Difference {
  const amount =
    toTenThousandths(capturedAmount(after) ?? '0') - toTenThousandths(capturedAmount(before) ?? '0');
  const kind = amount > 0n ? 'payment' : 'payment_reversal';
  return { kind, amount, currency: after.currency, sourceId: after.provider_id };
}

/** A capture that the provider reversed is stored as a refund that no client asked for. */
function refunded(before: Payment, after: Payment, refund?: Operation): Difference {
  const amount = toTenThousandths(before.amount_refunded) - toTenThousandths(after.amount_refunded);
  const isReversal = refund?.client === null && refund.reason === 'reversed';
  const kind = amount > 0n ? 'refund_reversal' : isReversal ? 'payment_reversal' : 'refund';
  return { kind, amount, currency: after.currency, sourceId: refund?.provider_id ?? null };
}

/** Release 0.2 kept no dispute's currency, so a later report may reverse it in one currency and take it in another. */
function disputed(before: Payment, after: Payment): Difference[] {
  if (before.dispute === after.dispute) return [];
  const differences = new Map<string, Difference>();
  for (const [payment, sign] of [
    [before, 1n],
    [after, -1n],
  ] as const) {
    for (const { provider_id: sourceId, currency, ...dispute } of disputesOf(payment)) {
      if (!dispute.taken) continue;
      const key = currency + sourceId;
      const amount = (differences.get(key)?.amount ?? 0n) + sign * toTenThousandths(dispute.amount);
      differences.set(key, {
        kind: amount < 0n ? 'dispute' : 'dispute_reversal',
        amount,
        currency,
        sourceId,
      });
    }
  }
  return [...differences.values()];
}
