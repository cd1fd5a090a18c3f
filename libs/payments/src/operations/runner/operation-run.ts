import { type PaymentProvider, ProviderError } from '../../model/provider.js';
import { nextStep, type Progress, type Step, type Timing } from '../rules/next-step.js';
import { isKeyAlive } from '../../model/key-lifetime.js';
import {
  applyAnswer,
  giveUp,
  isTurnedAway,
  markStarted,
  sendingOf,
  trustOperator,
} from '../rules/step-effects.js';
import type { Operation } from '../../model/operation.entity.js';
import type { Decision, PaymentStateStore } from '../state/payment-state-store.js';
import { findOperation, type PaymentState } from '../state/payment-state.js';
import { type CallResult, checkedProviderId, type ProviderCalls } from './provider-calls.js';
import { checkOperation, sendOperation } from './provider-requests.js';

export interface RunContext {
  provider: PaymentProvider;
  timing: Timing;
  store: PaymentStateStore;
  calls: ProviderCalls;
  recentProviderId(): Promise<string | null>;
}

const MAYBE_SENT = 'it may have been sent before a restore, and the provider no longer knows its key';

/** One delivery of an operation's message: the steps that `nextStep` gives, until it says to wait. */
export class OperationRun {
  wasLimited = false;
  private last?: Progress['last'] & { reason?: string };

  constructor(
    private readonly context: RunContext,
    public state: PaymentState,
    private readonly id: string,
    private readonly origin: Progress['origin'],
    /** The queue's clock, which a processor's own clock cannot move. */
    private readonly now: () => number,
  ) {}

  get operation(): Operation {
    return findOperation(this.state, this.id)!;
  }

  get hasCalled(): boolean {
    return this.last !== undefined;
  }

  /**
   * Resolves to the delay before the next check, or to undefined once the operation is no longer open. `admit` stores
   * an operation that has no row yet, in the same commit as its mark.
   */
  async advance(admit?: Decision): Promise<number | undefined> {
    if (admit) await this.send(admit);
    for (let step; (step = this.plan(this.state));) {
      if (step.action === 'wait') return this.wasLimited ? Math.min(step.delayMs, 1000) : step.delayMs;
      if (step.action === 'check') await this.check();
      else if (step.action === 'send') await this.send();
      else return this.review(step.cause);
    }
    return undefined;
  }

  async check(): Promise<void> {
    const { provider, timing, calls } = this.context;
    const { operation, id } = this;
    const { started_at, kind } = operation;
    const mayBeRestored =
      started_at === null || this.origin === 'rebuilt' || !isKeyAlive(+started_at, timing, this.now());
    const result = await calls.make(provider.name, kind === 'refund' ? 'checkRefund' : 'check', (call) =>
      checkOperation(provider, this.state.payment, operation, Object.assign(call, { mayBeRestored })),
    );
    await this.record('check', result, (change) => {
      if (kind === 'cancel' && !provider.cancel && !result.wasLimited) trustOperator(change, id);
    });
  }

  private async send(admit?: Decision): Promise<void> {
    const { provider, timing, calls, recentProviderId } = this.context;
    const { id } = this;
    // The step is planned again on the state that the mark is committed against.
    const mark = await this.commit((change) => {
      admit?.(change);
      const [step, operation] = [this.plan(change), findOperation(change, id)!];
      if (step?.action !== 'send' || !markStarted(change, operation, new Date(step.startedAt)))
        return undefined;
      return { isFirst: operation.started_at === null, revision: change.payment.revision };
    });
    if (!mark) return;
    const { operation } = this;
    // A worker may have been frozen since its commit, while another sent the operation and its key expired.
    const othersMayResend = operation.kind !== 'cancel' && isKeyAlive(this.now(), timing, this.now());
    if (othersMayResend && !isKeyAlive(+operation.started_at!, timing, this.now())) {
      this.last = { action: 'send', outcome: 'unknown' };
      return;
    }

    const saveProviderId = async (providerId: string): Promise<string> => {
      checkedProviderId(providerId);
      const hadNone = this.state.payment.provider_id === null;
      await this.commit((change) => change.offerProviderId(providerId));
      if (hadNone) mark.revision++;
      if (this.operation.status !== 'pending' || sendingOf(this.state, operation, provider) !== 'once') {
        throw new ProviderError('not sent: the payment was settled or canceled meanwhile');
      }
      return this.state.payment.provider_id!;
    };
    const result = await calls.make(provider.name, operation.kind, (call) =>
      sendOperation(
        provider,
        this.state.payment,
        operation,
        Object.assign(call, { saveProviderId, recentProviderId }),
      ),
    );
    await this.record('send', result, (change) => {
      // If the only attempt was turned away, the key's lifetime has not begun. Any other change may have been a resend.
      const isOnlyAttempt = othersMayResend
        ? change.payment.revision === mark.revision + 1
        : findOperation(change, id)!.started_at?.getTime() === operation.started_at!.getTime();
      if (mark.isFirst && isOnlyAttempt && isTurnedAway(result.outcome.status))
        change.setStartedAt(operation, null);
    });
  }

  private async review(cause: 'overdue' | 'maybe_sent'): Promise<number | undefined> {
    const { provider, timing } = this.context;
    const { outcome, reason } = this.last!;
    const overdue = `no outcome in time; last check: ${outcome}${reason ? ` (${reason})` : ''}`;
    await this.commit((change) =>
      giveUp(change, this.id, cause === 'overdue' ? overdue : MAYBE_SENT, provider),
    );
    // An expired charge stays open until its cancellation has ended.
    return this.operation.status === 'pending' ? timing.reviewAfterMs : undefined;
  }

  private record(action: 'send' | 'check', result: CallResult, andThen: Decision): Promise<void> {
    const { entry, outcome, wasLimited } = result;
    const { kind } = this.operation;
    if (kind !== 'charge') entry.operation = this.id;
    this.wasLimited ||= wasLimited;
    // A charge that is still only authorized has not received its capture.
    const isUncaptured = kind === 'capture' && outcome.status === 'authorized';
    this.last = { action, outcome: isUncaptured ? 'never_received' : outcome.status, reason: outcome.reason };
    const now = this.now();
    return this.commit((change) => {
      applyAnswer(change, this.id, entry, outcome, now);
      andThen(change);
    });
  }

  private plan(state: PaymentState): Step | undefined {
    const { provider, timing } = this.context;
    const operation = findOperation(state, this.id)!;
    if (operation.status !== 'pending') return undefined;
    const now = this.now();
    // `created_at` is on the wall clock. A wrong age can cost an original message only a check, but would send a
    // rebuilt one to review, so for that the queue's clock alone decides.
    const clockOffset = this.origin === 'rebuilt' || this.last ? 0 : now - Date.now();
    const progress: Progress = {
      createdAt: +operation.created_at + clockOffset,
      startedAt: operation.started_at && +operation.started_at,
      acknowledgedAt: operation.acknowledged_at && +operation.acknowledged_at,
      origin: this.origin,
      sending: sendingOf(state, operation, provider),
      last: this.last,
    };
    return nextStep(progress, timing, now);
  }

  private commit<Result>(decide: Decision<Result>): Promise<Result> {
    return this.context.store.change(this.state, decide).then(({ state, result }) => {
      this.state = state;
      return result;
    });
  }
}
