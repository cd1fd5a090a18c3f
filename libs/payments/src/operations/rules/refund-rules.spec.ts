import fc from 'fast-check';
import { toTenThousandths } from '../../model/money.js';
import type { Payment } from '../../model/payment.entity.js';
import { refundId } from '../state/operation-id.js';
import { PaymentChange } from '../state/payment-change.js';
import { isLive, type PaymentState, refundsOf } from '../state/payment-state.js';
import { receive, startWaitingOperations } from './admission.js';
import { applyChargeOutcome, applyRefundOutcome } from './outcomes.js';
import { applyRecord } from './records.js';
import { resolvePayment, resolveRefund } from './resolutions.js';
import { KINDS, markStarted } from './kinds.js';

const PAYMENT = {
  id: `pay_${'0'.repeat(40)}`,
  payment_id: '1',
  status: 'pending',
  amount: '100.0000',
  amount_captured: null,
  amount_refunded: '0.0000',
  currency: 'USD',
  provider: 'bank',
  provider_id: null,
  return_url: null,
  dispute: null,
  payment_date: new Date(0),
  revision: 0,
} as Payment;

const AT = new Date(1000);
const amount = fc.integer({ min: 1, max: 110 }).map((whole) => `${whole}.0000`);
const outcome = fc.constantFrom('succeeded', 'failed');
const nth = (change: PaymentChange, index: number) => refundsOf(change)[index % refundsOf(change).length];

const action = fc.oneof(
  fc
    .tuple(fc.nat(12), fc.option(amount, { nil: undefined }))
    .map(([key, amount]) => (change: PaymentChange) => {
      const id = refundId(PAYMENT.id, 'shop', `${key}`, `${amount}`);
      receive(change, { type: 'refund', id, payment: PAYMENT.id, client: 'shop', amount }, undefined, AT);
    }),
  fc
    .tuple(
      fc.constantFrom('succeeded', 'succeeded', 'failed', 'authorized'),
      fc.constantFrom('100.0000', '60.0000'),
    )
    .map(([status, amountCaptured]) => (change: PaymentChange) => {
      applyChargeOutcome(change, { status, amountCaptured }, 'provider');
    }),
  fc.tuple(fc.nat(), fc.option(outcome)).map(([index, status]) => (change: PaymentChange) => {
    const refund = nth(change, index);
    if (refund?.status !== 'pending' || !markStarted(change, refund, AT)) return;
    if (status) applyRefundOutcome(change, nth(change, index), { status });
    else KINDS.refund.giveUp(change, refund, 'overdue', {} as never);
  }),
  fc.tuple(fc.nat(), outcome).map(([index, status]) => (change: PaymentChange) => {
    const id = nth(change, index)?.id;
    if (id)
      resolveRefund(change, { type: 'resolve_refund', id, payment: '', status, reason: 'r', operator: 'o' });
  }),
  outcome.map((status) => (change: PaymentChange) => {
    resolvePayment(change, {
      id: '',
      status,
      reason: 'r',
      operator: 'o',
      from: change.payment.status,
      force: true,
    });
  }),
  // The provider makes a refund of its own only out of what it has not been asked to refund already.
  fc.tuple(fc.nat(3), amount).map(([number, amount]) => (change: PaymentChange) => {
    if (
      total(change, (refund) => isLive(refund) && refund.started_at !== null) + toTenThousandths(amount) >
      captured(change)
    )
      return;
    const record = {
      kind: 'refund',
      providerId: `re_${number}`,
      status: 'succeeded',
      amount,
      currency: 'USD',
    } as const;
    applyRecord(change, record, { type: 'reconciled' }, true);
  }),
);

function total(state: PaymentState, counts: (refund: PaymentState['operations'][0]) => boolean) {
  return refundsOf(state).reduce(
    (sum, refund) => sum + (counts(refund) ? toTenThousandths(refund.amount!) : 0n),
    0n,
  );
}

function captured({ payment }: PaymentState) {
  return payment.status === 'succeeded' ? toTenThousandths(payment.amount_captured ?? payment.amount!) : 0n;
}

it('never sends more in refunds than was captured, in whatever order things happen', () => {
  let refunded = 0;
  const property = fc.property(fc.array(action, { minLength: 20, maxLength: 60 }), (actions) => {
    let state: PaymentState = { payment: PAYMENT, operations: [] };
    const sequences: number[] = [];
    for (const act of actions) {
      const change = new PaymentChange(state, AT);
      act(change);
      startWaitingOperations(change);
      sequences.push(...change.events.map(({ payment }) => payment.revision));
      state = change;
      expect(total(state, (refund) => isLive(refund) && refund.started_at !== null) <= captured(state)).toBe(
        true,
      );
      expect(`${toTenThousandths(state.payment.amount_refunded)}`).toBe(
        `${total(state, ({ status }) => status === 'succeeded')}`,
      );
    }
    expect(sequences).toEqual([...new Set(sequences)].sort((a, b) => a - b));
    if (state.payment.amount_refunded !== '0.0000') refunded++;
  });
  fc.assert(property, { seed: 13, numRuns: 200 });
  expect(refunded).toBeGreaterThan(50);
});
