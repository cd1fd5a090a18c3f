import { Injectable } from '@nestjs/common';
import { backoffDelay, isDuplicateKey, PermanentError, type QueueMessage } from '#platform';
import type { ClientRequest, OperationRequest, PaymentResolution } from '#topology';
import { EventLog } from '../../events/event-log.js';
import type { ProviderRecord } from '../../model/provider.js';
import { Providers } from '../../providers/providers.js';
import { PaymentFinder } from '../../reading/payment-finder.js';
import { SuspectPeriods } from '../../recovery/suspect-periods.js';
import { auditStatements } from '../../storage/audit-statements.js';
import { Commits } from '../../storage/commits/commits.js';
import { isStored, operationOf, receive, supersede } from '../rules/admission.js';
import { applyListedRefunds } from '../rules/records.js';
import { resolvePayment, resolveRefund, retryPayment } from '../rules/resolutions.js';
import { NO_PAYMENT, Operation } from '../../model/operation.entity.js';
import { PaymentStateReader } from '../state/payment-state-reader.js';
import { type Decision, PaymentStateStore } from '../state/payment-state-store.js';
import type { PaymentState } from '../state/payment-state.js';
import { ProviderReports } from './provider-reports.js';
import { auditEntriesOf } from './request-audit.js';

const WAIT_FOR_PAYMENT = { first: 20, max: 10_000 };

/** The processor's half of what clients and operators ask of a stored payment. */
@Injectable()
export class RequestRecorder {
  constructor(
    private readonly reader: PaymentStateReader,
    private readonly store: PaymentStateStore,
    private readonly providers: Providers,
    private readonly reports: ProviderReports,
    private readonly finder: PaymentFinder,
    private readonly commits: Commits,
    private readonly suspectPeriods: SuspectPeriods,
    private readonly eventLog: EventLog,
  ) {}

  async resolve(resolution: PaymentResolution): Promise<void> {
    await this.change(resolution.id, (change) => resolvePayment(change, resolution));
  }

  /** Requests that run side by side share each read and commit. */
  record(message: QueueMessage<OperationRequest>): Promise<unknown> {
    const request = message.data;
    switch (request.type) {
      case 'capture':
      case 'cancel':
      case 'refund':
        return this.receive(request, message);
      case 'supersede':
        return this.change(request.payment, (change) =>
          supersede(change, request, this.providers.named(change.payment.provider ?? '')),
        );
      case 'retry':
        return this.change(request.payment, (change) => retryPayment(change, request));
      case 'resolve_refund':
        return this.change(request.payment, (change) => resolveRefund(change, request));
      case 'report':
        return this.reports.apply(
          request.provider,
          request.record as ProviderRecord,
          { type: 'reconciled' },
          message,
        );
      default:
        throw new PermanentError('The request has no known type');
    }
  }

  private async receive(request: ClientRequest, message: QueueMessage): Promise<void> {
    const read = (): Promise<PaymentState | undefined> => this.reader.read(request.payment);
    let known = await read();
    // A request that changes nothing ends with no commit, so what was read has to be safe from a failover.
    if (!known || isStored(request, known)) known = await this.commits.read(read);
    if (!known && ((await this.finder.find(request.payment)) || (await this.suspectPeriods.isOpen()))) {
      return waitLonger(message);
    }
    const acceptedAt = new Date(message.enqueuedAt);
    if (!known || (request.ownPaymentsOnly && known.payment.client !== request.client)) {
      return this.rejectWithoutPayment(request, acceptedAt);
    }
    const provider = this.providers.named(known.payment.provider ?? '');
    const mayLackRefunds =
      request.type === 'refund' && provider?.listRefunds && (await this.suspectPeriods.isOpen(provider.name));
    const listed = mayLackRefunds ? await this.reports.listRefunds(provider, known.payment) : [];
    if (!listed) return waitLonger(message);
    await this.store.change(known, (change) => {
      if (listed.length > 0)
        applyListedRefunds(change, listed, operationOf(request, known.payment.payment_id, acceptedAt));
      receive(change, request, provider, acceptedAt);
      change.audited.push(...auditEntriesOf(request));
    });
  }

  /** The gateway accepts a request without looking while MySQL is down, so its payment may not exist. */
  private async rejectWithoutPayment(request: ClientRequest, acceptedAt: Date): Promise<void> {
    if (request.type !== 'refund') throw new PermanentError(`No payment ${request.payment} is stored`);
    // No erasure can reach a row without a payment, so it keeps no free text.
    const refund = operationOf(
      { ...request, reason: undefined, metadata: undefined },
      NO_PAYMENT,
      acceptedAt,
    );
    try {
      await this.commits.commit({
        work: (manager) =>
          manager.insert(Operation, { ...refund, status: 'rejected', status_reason: 'payment_not_found' }),
        statements: auditStatements(auditEntriesOf(request)),
      });
    } catch (error) {
      if (!isDuplicateKey(error)) throw error;
    }
    this.eventLog.announce([request.id]);
  }

  private async change(paymentId: string, decide: Decision): Promise<void> {
    const known = await this.commits.read(() => this.reader.read(paymentId));
    if (!known) throw new PermanentError(`No payment ${paymentId} is stored`);
    await this.store.change(known, decide);
  }
}

function waitLonger(message: QueueMessage): void {
  message.snooze(backoffDelay(message.snoozes + 1, WAIT_FOR_PAYMENT));
}
