import { isKeyAlive } from '../../model/key-lifetime.js';
import type { Operation } from '../../model/operation.entity.js';
import { type PaymentProvider, ProviderError } from '../../model/provider.js';
import { type Answer, KINDS, markStarted } from '../rules/kinds.js';
import {
  LONGEST_DELAY_MS,
  nextStep,
  type Progress,
  type ResendPolicy,
  type Step,
  type Timing,
} from '../rules/next-step.js';
import type { PaymentChange } from '../state/payment-change.js';
import type { Decision, PaymentStateStore } from '../state/payment-state-store.js';
import { findOperation, type PaymentState } from '../state/payment-state.js';
import { type CallResult, checkedProviderId, type ProviderCalls } from './provider-calls.js';

/** The largest share of a delay that is added at random, so that what failed together does not return together. */
export const JITTER = 0.1;
/** With these outcomes the provider shows that it has the operation. */
const ACKNOWLEDGING = ['processing', 'requires_action', 'approved'];
const MAYBE_SENT = 'it may have been sent before a restore, and the provider no longer knows its key';

export interface RunContext extends Pick<Progress, 'doubt' | 'isFirstDelivery'> {
  provider: PaymentProvider;
  timing: Timing;
  /** The provider has an open suspect period. */
  isSuspect: boolean;
  store: PaymentStateStore;
  calls: ProviderCalls;
  /** The queue's clock, which a processor's own clock cannot move. */
  now(): number;
}

/** One turn of an operation: the calls that `nextStep` asks for, until it has ended or has a new due time. */
export class OperationRun {
  wasLimited = false;
  private last?: Progress['last'];

  constructor(
    private readonly context: RunContext,
    private state: PaymentState,
    private readonly id: string,
  ) {}

  private get operation(): Operation {
    return findOperation(this.state, this.id)!;
  }

  async takeTurn(): Promise<void> {
    let step = this.plan(this.state);
    while (step?.action === 'send' || step?.action === 'check') {
      step = await (step.action === 'send' ? this.send() : this.check());
    }
  }

  /** One check outside the schedule, which it leaves as it is. */
  async recheck(refresh: Answer['refresh']): Promise<void> {
    const result = await this.ask();
    await this.commit((change) => this.record(change, result, { action: 'check', refresh }));
  }

  private async check(): Promise<Step | undefined> {
    const result = await this.ask();
    return this.commit((change) => {
      this.record(change, result, { action: 'check' });
      return this.conclude(change, result);
    });
  }

  private ask(): Promise<CallResult> {
    const { provider, timing, calls, doubt, isSuspect, now } = this.context;
    const { operation, state } = this;
    const { started_at, kind } = operation;
    const { name, request } = KINDS[kind].check;
    // A charge whose data is stored is found by that data, however old its key is. Only a loss of later commits, such
    // as the mark of its completion, can then make the provider's answer mislead.
    const isFoundByData = name === 'check' && state.payment.provider_data !== null;
    const mayBeRestored =
      started_at === null ||
      (isFoundByData ? isSuspect : doubt === 'restored' || !isKeyAlive(+started_at, timing, now()));
    return calls.make(provider.name, name, (call) =>
      request(provider, state.payment, operation, Object.assign(call, { mayBeRestored })),
    );
  }

  private async send(): Promise<Step | undefined> {
    const { provider, timing, calls, doubt, now } = this.context;
    // The step is planned again on the state that the mark is committed against.
    const mark = await this.commit((change) => {
      const [step, operation] = [this.plan(change), findOperation(change, this.id)!];
      if (step?.action !== 'send' || !markStarted(change, operation, new Date(step.startedAt)))
        return undefined;
      return { isFirst: operation.started_at === null, revision: change.payment.revision };
    });
    const { operation } = this;
    if (!mark) return operation.status === 'pending' ? { action: 'check' } : undefined;

    const saveProviderId = async (providerId: string): Promise<string> => {
      checkedProviderId(providerId);
      const hadNone = this.state.payment.provider_id === null;
      await this.commit((change) => change.offerProviderId(providerId));
      if (hadNone) mark.revision++;
      if (this.operation.status !== 'pending' || this.resendPolicy(this.state) !== 'under_key') {
        throw new ProviderError('not sent: the payment was settled or canceled meanwhile');
      }
      return this.state.payment.provider_id!;
    };
    const othersMayResend = this.resendPolicy(this.state) !== 'freely' && isKeyAlive(now(), timing, now());
    const result = await calls.make(provider.name, operation.kind, (call) => {
      // This processor may have been frozen since the mark, while another sent the operation and its key expired.
      if (othersMayResend && !isKeyAlive(+operation.started_at!, timing, now())) {
        throw new ProviderError('not sent: its key may have expired');
      }
      const chargeCall = Object.assign(call, { saveProviderId });
      return KINDS[operation.kind].send(provider, this.state.payment, operation, chargeCall);
    });

    return this.commit((change) => {
      // If the only attempt was turned away, the key's lifetime has not begun. Any other change may have been a resend.
      const isOnlyAttempt = othersMayResend
        ? change.payment.revision === mark.revision
        : findOperation(change, this.id)!.started_at?.getTime() === operation.started_at!.getTime();
      const isTurnedAway = ['rate_limited', 'unavailable'].includes(result.outcome.status);
      if (mark.isFirst && isOnlyAttempt && isTurnedAway) change.setStartedAt(operation, null);
      this.record(change, result, {
        action: 'send',
        isFirstSend: mark.isFirst && isOnlyAttempt && doubt === null,
      });
      return this.conclude(change, result);
    });
  }

  private record(change: PaymentChange, { entry, outcome }: CallResult, call: Omit<Answer, 'status'>): void {
    const { id } = this;
    const { status, wasLimited = false } = outcome;
    const kind = KINDS[this.operation.kind];
    this.wasLimited ||= wasLimited;
    this.last = { action: call.action, outcome: kind.readsAs?.[status] ?? status, wasLimited };
    if (id !== change.payment.id) entry.operation = id;
    change.addEntry(entry);
    kind.applyOutcome(change, findOperation(change, id)!, { ...outcome, ...call }, this.context.provider);

    const operation = findOperation(change, id)!;
    // An unsent operation may have waited for days without being asked about, so its deadline counts from now.
    const isFirstFailure =
      status === 'unknown' && (operation.started_at ?? operation.acknowledged_at) === null;
    if (operation.status === 'pending' && (ACKNOWLEDGING.includes(this.last.outcome) || isFirstFailure)) {
      change.save(operation, { acknowledged_at: new Date(this.context.now()) });
    }
  }

  /** Plans the step after a call. If that ends the turn, the review or the next due time joins the call's commit. */
  private conclude(change: PaymentChange, { outcome: { reason } }: CallResult): Step | undefined {
    const { provider, timing, doubt, now } = this.context;
    change.answered.push(this.id);
    const step = this.plan(change);
    if (step?.action !== 'wait' && step?.action !== 'review') return step;
    if (step.action === 'review') {
      const overdue = `no outcome in time; last check: ${this.last!.outcome}${reason ? ` (${reason})` : ''}`;
      const operation = findOperation(change, this.id)!;
      KINDS[operation.kind].giveUp(
        change,
        operation,
        step.cause === 'overdue' ? overdue : MAYBE_SENT,
        provider,
      );
    }
    // An expired charge stays open until its cancellation has ended.
    const operation = findOperation(change, this.id)!;
    if (operation.status !== 'pending') return undefined;
    const delayMs = step.action === 'wait' ? step.delayMs : Math.min(timing.reviewAfterMs, LONGEST_DELAY_MS);
    const dueAt = now() + Math.ceil(delayMs * (1 + Math.random() * JITTER));
    // No delay may keep a checkout open past the time that the shop has set.
    const expiresAt = Number(operation.started_at) + (change.payment.expires_in ?? Infinity) * 1000;
    const due_at = new Date(expiresAt > now() ? Math.min(dueAt, expiresAt) : dueAt);
    change.save(operation, { due_at, turn: operation.turn + 1, doubt });
    return undefined;
  }

  private plan(state: PaymentState): Step | undefined {
    const { timing, doubt, isFirstDelivery } = this.context;
    const operation = findOperation(state, this.id)!;
    if (operation.status !== 'pending') return undefined;
    const now = this.context.now();
    // `created_at` is on the gateway's clock. Before the first call a wrong age can cost only a check, so the
    // difference between the clocks is taken out. Where the age can lead to a review, the queue's clock alone decides.
    const clockOffset = doubt === 'restored' || this.last ? 0 : now - Date.now();
    const progress: Progress = {
      createdAt: +operation.created_at + clockOffset,
      startedAt: operation.started_at && +operation.started_at,
      acknowledgedAt: operation.acknowledged_at && +operation.acknowledged_at,
      expiresInMs: state.payment.expires_in === null ? undefined : state.payment.expires_in * 1000,
      doubt,
      isFirstDelivery,
      resendPolicy: this.resendPolicy(state),
      last: this.last,
    };
    return nextStep(progress, timing, now);
  }

  private resendPolicy(state: PaymentState): ResendPolicy {
    const operation = findOperation(state, this.id)!;
    return this.context.provider[operation.kind]
      ? KINDS[operation.kind].resendPolicy(state, operation)
      : 'never';
  }

  private async commit<Result>(decide: Decision<Result>): Promise<Result> {
    const { state, result } = await this.context.store.change(this.state, decide);
    this.state = state;
    return result;
  }
}
