import { Injectable, Logger } from '@nestjs/common';
import { Batcher, Database, NotFoundError, type QueueContext, type QueueMessage } from '#platform';
import type { OperationMessage } from '#topology';
import { concurrencyOf, ProviderSettings } from '../../providers/provider-settings.js';
import type { PaymentProvider } from '../../model/provider.js';
import { UnreconciledLosses } from '../../recovery/unreconciled-losses.js';
import { Payment } from '../../model/payment.entity.js';
import { messageOf, OperationQueue } from '../operation-queue.js';
import { PaymentStateReader } from '../state/payment-state-reader.js';
import { type Decision, PaymentStateStore } from '../state/payment-state-store.js';
import { findOperation, type PaymentState } from '../state/payment-state.js';
import { CallSlots } from './call-slots.js';
import { OperationRun, type RunContext } from './operation-run.js';
import { ProviderCalls } from './provider-calls.js';

/** The largest share of a delay that is added at random, so that what failed together does not return together. */
export const JITTER = 0.1;
const RECENT_PAYMENTS = 1000;

/** A refund that has no row yet. */
export interface NewRefund {
  id: string;
  /** Its payment, as it was last read. */
  state: PaymentState;
  /** Stores the refund, or its rejection. */
  admit: Decision;
  /** The message that asked for it. */
  message: QueueMessage;
}

/**
 * Takes a charge, capture, cancellation or refund toward its outcome. It goes by what is stored, so it does not
 * matter how often the message comes, how late, or to how many processors at once.
 */
@Injectable()
export class OperationRunner {
  private readonly logger = new Logger(OperationRunner.name);
  private readonly contexts = new Map<PaymentProvider, RunContext & { slots: CallSlots }>();
  private readonly bypassChecks = new Batcher<string, boolean>(
    async (names) => Array<boolean>(names.length).fill(await this.mayBypassQueue(names[0])),
    { maxItems: Infinity },
  );

  constructor(
    private readonly reader: PaymentStateReader,
    private readonly store: PaymentStateStore,
    private readonly calls: ProviderCalls,
    private readonly queue: OperationQueue,
    private readonly settings: ProviderSettings,
    private readonly database: Database,
    private readonly losses: UnreconciledLosses,
  ) {}

  /** Handles a message of the provider's queue. */
  async run(provider: PaymentProvider, message: OperationMessage, delivery: QueueContext): Promise<void> {
    const { snoozes, attempt } = delivery.message;
    const now = queueClock(delivery.message);
    const context = this.contextOf(provider);
    const slot = context.slots.take();
    if (slot !== true) await slot;
    try {
      const paced = this.calls.waitForPace(provider.name, delivery);
      if (paced) await paced;

      const { id, payment: paymentId = id } = message;
      const mayBeResend = (await this.losses.affectedProviders()).has(provider.name);
      const state = await this.reader.read(paymentId);
      if (!state || !findOperation(state, id)) {
        // MySQL has lost the row. As a dead letter, this message would keep out the one that a resend brings.
        return this.logger.warn('An operation has no row, and is no longer followed', {
          id,
          payment_id: paymentId,
        });
      }
      if (state.payment.provider !== provider.name) {
        throw new NotFoundError(`No operation ${id} of ${provider.name} is stored`);
      }
      const ordinary = snoozes === 0 && attempt === 1 ? 'new' : 'redelivered';
      const origin = message.recheck ? 'rebuilt' : (message.origin ?? (mayBeResend ? 'resent' : ordinary));
      const run = new OperationRun(context, state, id, origin, now);
      const delay = message.recheck ? await run.check() : await run.advance();
      this.calls.recordStep(provider.name, run.wasLimited);
      // A refund's outcome starts and ends no other operation, and most charges have none beside them.
      const affectsOthers = message.recheck || run.state.operations.length > 0;
      if (affectsOthers && run.operation.kind !== 'refund') {
        await this.queue.follow(state, run.state, message.recheck ? undefined : id);
      }
      if (delay !== undefined) delivery.snooze(withJitter(delay));
    } finally {
      context.slots.release();
    }
  }

  /**
   * Admits a refund and marks it as started in one commit, and sends it at once. That saves a commit, a read and a
   * trip through the provider's queue, where it gets a message only if it is still open afterwards. Until then the
   * request's own message stands in. Resolves to false, with nothing done, if the refund has to take its turn.
   */
  async runAtOnce(provider: PaymentProvider, { id, state, admit, message }: NewRefund): Promise<boolean> {
    const { name } = provider;
    const now = queueClock(message);
    const context = this.contextOf(provider);
    if (!(await this.bypassChecks.add(name, name)) || !(await context.slots.takeUnlessCrowded()))
      return false;
    const run = new OperationRun(context, state, id, 'new', now);
    let delay: number | undefined;
    try {
      delay = await run.advance(admit);
    } finally {
      context.slots.release();
    }
    if (run.hasCalled) this.calls.recordStep(name, run.wasLimited);
    if (delay === undefined) return true;
    await this.queue.add([
      { provider: name, message: messageOf(id, state.payment.id), delay: withJitter(delay) },
    ]);
    return true;
  }

  /** The provider's queue is what holds calls back, for a limit or for an operator who has paused it. */
  private async mayBypassQueue(provider: string): Promise<boolean> {
    if (this.settings.rateLimits.has(provider) || this.calls.isPaced(provider)) return false;
    const [isPaused, affected] = await Promise.all([
      this.queue.isPaused(provider),
      this.losses.affectedProviders(),
    ]);
    return !isPaused && !affected.has(provider);
  }

  private contextOf(provider: PaymentProvider): RunContext & { slots: CallSlots } {
    let context = this.contexts.get(provider);
    if (context) return context;
    const { timeoutMs, firstDelayMs, reviewAfterMs } = this.settings;
    const reviewProcessingAfterMs = provider.reviewAfterMs ?? reviewAfterMs;
    context = {
      provider,
      timing: {
        timeoutMs,
        firstDelayMs,
        keyLifetimeMs: provider.keyLifetimeMs,
        reviewAfterMs: Math.min(reviewAfterMs, reviewProcessingAfterMs),
        reviewProcessingAfterMs,
      },
      store: this.store,
      calls: this.calls,
      slots: new CallSlots(concurrencyOf(this.settings, provider.name)),
      recentProviderId: () => this.recentProviderId(provider.name),
    };
    this.contexts.set(provider, context);
    return context;
  }

  private async recentProviderId(provider: string): Promise<string | null> {
    const recent = await this.database.run((manager) =>
      manager.find(Payment, {
        select: { payment_id: true, provider: true, provider_id: true },
        where: { status: 'succeeded' },
        order: { payment_date: 'DESC', payment_id: 'DESC' },
        take: RECENT_PAYMENTS,
      }),
    );
    return (
      recent.find((payment) => payment.provider === provider && payment.provider_id)?.provider_id ?? null
    );
  }
}

/** The queue's clock, counted on from when the message was claimed. */
function queueClock({ claimedAt }: QueueMessage): () => number {
  const startedAt = performance.now();
  return () => Math.round(claimedAt + performance.now() - startedAt);
}

function withJitter(delay: number): number {
  return Math.ceil(delay * (1 + Math.random() * JITTER));
}
