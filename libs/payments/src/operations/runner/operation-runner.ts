import { Injectable } from '@nestjs/common';
import { type QueueContext, type QueueMessage } from '#platform';
import type { OperationMessage } from '#topology';
import type { Operation, OperationKind } from '../../model/operation.entity.js';
import type { PaymentProvider } from '../../model/provider.js';
import { ProviderSettings } from '../../providers/provider-settings.js';
import { SuspectPeriods } from '../../recovery/suspect-periods.js';
import type { Timing } from '../rules/next-step.js';
import { PaymentStateReader } from '../state/payment-state-reader.js';
import { PaymentStateStore } from '../state/payment-state-store.js';
import { findOperation } from '../state/payment-state.js';
import { OperationRun, type RunContext } from './operation-run.js';
import { ProviderCalls } from './provider-calls.js';

/**
 * Takes an operation of any kind toward its outcome. It goes by the operation's row, so it does not matter how often
 * a message comes, how late, or to how many processors at once.
 */
@Injectable()
export class OperationRunner {
  constructor(
    private readonly reader: PaymentStateReader,
    private readonly store: PaymentStateStore,
    private readonly calls: ProviderCalls,
    private readonly settings: ProviderSettings,
    private readonly suspectPeriods: SuspectPeriods,
  ) {}

  async run(provider: PaymentProvider, message: OperationMessage, delivery: QueueContext): Promise<void> {
    const { id, payment = id, turn = 0, recheck } = message;
    const { snoozes, attempt } = delivery.message;
    const now = queueClock(delivery.message);
    await this.calls.waitForPace(provider.name, delivery);
    const isSuspect = await this.suspectPeriods.isOpen(provider.name);
    const state = await this.reader.read(payment);
    const operation = state && findOperation(state, id);
    // The row is missing if MySQL has lost it, and is another provider's if the message is not Paybelt's.
    if (!operation || state.payment.provider !== provider.name) return;
    if (!recheck && operation.turn !== turn) return;

    const context: RunContext = {
      provider,
      timing: this.timingOf(provider, operation),
      isSuspect,
      store: this.store,
      calls: this.calls,
      doubt: doubtOf(operation, message) ?? (isSuspect ? 'resent' : null),
      isFirstDelivery: turn === 0 && snoozes === 0 && attempt === 1,
      now,
    };
    const run = new OperationRun(context, state, id);
    await (recheck ? run.recheck(message.refresh) : run.takeTurn());
    this.calls.recordStep(provider.name, run.wasLimited);
  }

  private timingOf(provider: PaymentProvider, { kind }: Operation): Timing {
    const { timeoutMs, firstDelayMs, reviewAfterMs } = this.settings;
    const reviewProcessingAfterMs = provider.reviewAfterMs ?? reviewAfterMs;
    const keyLifetimes: Partial<Record<OperationKind, number>> = provider.keyLifetimesMs ?? {};
    return {
      timeoutMs,
      firstDelayMs,
      keyLifetimeMs: keyLifetimes[kind] ?? provider.keyLifetimeMs,
      reviewAfterMs: Math.min(reviewAfterMs, reviewProcessingAfterMs),
      reviewProcessingAfterMs,
    };
  }
}

/** A row whose own message is gone may be one that a restore has brought back from before it was sent. */
function doubtOf(operation: Operation, { recheck, refresh, origin }: OperationMessage): Operation['doubt'] {
  if (recheck && !refresh) return 'restored';
  return operation.doubt ?? (origin === 'resent' ? 'resent' : origin ? 'restored' : null);
}

/** The queue's clock, counted on from when the message was claimed. */
function queueClock({ claimedAt }: QueueMessage): () => number {
  const startedAt = performance.now();
  return () => Math.round(claimedAt + performance.now() - startedAt);
}
