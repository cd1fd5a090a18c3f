import { Injectable } from '@nestjs/common';
import { Database, NotFoundError, type QueueContext } from '#platform';
import type { OperationMessage } from '#topology';
import { ProviderSettings } from '../../providers/provider-settings.js';
import type { PaymentProvider } from '../../providers/provider.js';
import { RestoreWatch } from '../../restore-watch.js';
import { Payment } from '../../storage/payment.entity.js';
import { OperationQueue } from '../operation-queue.js';
import { PaymentStateReader } from '../state/payment-state-reader.js';
import { PaymentStateStore } from '../state/payment-state-store.js';
import { findOperation } from '../state/payment-state.js';
import { OperationRun, type RunContext } from './operation-run.js';
import { ProviderCalls } from './provider-calls.js';

/** The largest share of a delay that is added at random, so that what failed together does not return together. */
const JITTER = 0.1;
const RECENT_PAYMENTS = 1000;
const RESTORE_LOOK_EVERY_MS = 1000;

/**
 * Takes a charge, capture, cancellation or refund toward its outcome. It goes by what is stored, so it does not
 * matter how often the message comes, how late, or to how many processors at once.
 */
@Injectable()
export class OperationRunner {
  private readonly contexts = new Map<PaymentProvider, RunContext>();
  private restoreLook?: { at: number; isOpen: Promise<boolean> };

  constructor(
    private readonly reader: PaymentStateReader,
    private readonly store: PaymentStateStore,
    private readonly calls: ProviderCalls,
    private readonly queue: OperationQueue,
    private readonly settings: ProviderSettings,
    private readonly database: Database,
    private readonly restores: RestoreWatch,
  ) {}

  async run(provider: PaymentProvider, message: OperationMessage, delivery: QueueContext): Promise<void> {
    const { claimedAt, snoozes, attempt } = delivery.message;
    const startedAt = performance.now();
    const now = (): number => Math.round(claimedAt + performance.now() - startedAt);
    const paced = this.calls.waitForPace(provider.name, delivery);
    if (paced) await paced;

    const { id, payment: paymentId = id } = message;
    const isAfterRestore = await this.isAfterRestore();
    const state = await this.reader.read(paymentId);
    if (state?.payment.provider !== provider.name || !findOperation(state, id)) {
      throw new NotFoundError(`No operation ${id} of ${provider.name} is stored`);
    }
    const ordinary = snoozes === 0 && attempt === 1 ? 'new' : 'redelivered';
    const origin = message.recheck ? 'rebuilt' : (message.origin ?? (isAfterRestore ? 'resent' : ordinary));
    const run = new OperationRun(this.contextOf(provider), state, id, origin, now);
    const delay = message.recheck ? await run.check() : await run.advance();
    this.calls.recordStep(provider.name, run.wasLimited);
    // A refund's outcome starts and ends no other operation, and most charges have none beside them.
    const affectsOthers = message.recheck || run.state.operations.length > 0;
    if (affectsOthers && run.operation.kind !== 'refund') {
      await this.queue.follow(state, run.state, message.recheck ? undefined : id);
    }
    if (delay !== undefined) delivery.snooze(Math.ceil(delay * (1 + Math.random() * JITTER)));
  }

  /** Until an operator has dealt with a restore, any request may be the resend of one that MySQL has forgotten. */
  private isAfterRestore(): Promise<boolean> {
    const at = performance.now();
    if (!this.restoreLook || at - this.restoreLook.at > RESTORE_LOOK_EVERY_MS) {
      this.restoreLook = { at, isOpen: this.restores.notice().then(Boolean) };
    }
    return this.restoreLook.isOpen;
  }

  private contextOf(provider: PaymentProvider): RunContext {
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
