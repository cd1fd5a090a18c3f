import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import {
  Batcher,
  Clock,
  Database,
  DependencyDownError,
  isDuplicateKey,
  NotFoundError,
  type QueueMessage,
} from '#platform';
import { EventLog } from '../../events/event-log.js';
import { Commits } from '../../storage/commits/commits.js';
import { PaymentActivity } from '../../storage/payment-activity.js';
import { OperationQueue } from '../operation-queue.js';
import { startWaitingOperations } from '../rules/admission.js';
import { changeStatements } from './change-statements.js';
import { OperationActivity } from './operation-activity.js';
import { PaymentChange } from './payment-change.js';
import { STATES_PER_BATCH, PaymentStateReader } from './payment-state-reader.js';
import type { PaymentState } from './payment-state.js';

const MOST_TRIES = 10;
/** Another processor's commit holds a row for milliseconds. Behind a longer lock, the message makes room for others. */
const PAUSES_FOR_LOCK_MS = [2, 5, 10, 20, 50, 100, 200];
const SNOOZE_FOR_LOCK_MS = 1000;

/** Edits a payment. It runs again on the newer state if the payment has changed meanwhile, so it has no side effects. */
export type Decision<Result = void> = (change: PaymentChange) => Result;

export interface Committed<Result = unknown> {
  state: PaymentState;
  result: Result;
}

interface Request {
  known: PaymentState;
  decide: Decision<unknown>;
}

type Written = (Committed & { prompted?: Promise<unknown> }) | Error;

class PaymentLockedError extends Error {}

/** Wrap a listener's work in this, so that waiting for a locked payment uses up none of the message's attempts. */
export function snoozeIfLocked(message: QueueMessage, work: Promise<unknown>): Promise<unknown> {
  return work.catch((error: unknown) => {
    if (!(error instanceof PaymentLockedError)) throw error;
    message.snooze(SNOOZE_FOR_LOCK_MS);
  });
}

/**
 * The only way in which a stored payment or its operations change. A change commits only if the payment still has
 * the revision that its author saw. Otherwise the transaction is undone and the author decides again, so a stale
 * worker overwrites nothing.
 */
@Injectable()
export class PaymentStateStore {
  private readonly writes = new Batcher<Request, Written>(
    (requests) => this.commitTogetherOrAlone(requests),
    {
      maxItems: STATES_PER_BATCH,
    },
  );

  constructor(
    private readonly database: Database,
    private readonly commits: Commits,
    private readonly reader: PaymentStateReader,
    private readonly queue: OperationQueue,
    private readonly clock: Clock,
    private readonly eventLog: EventLog,
    private readonly paymentActivity: PaymentActivity,
    private readonly operationActivity: OperationActivity,
  ) {}

  /** Resolves once the change is committed and what it made due is prompted. Concurrent callers share a transaction. */
  async change<Result>(known: PaymentState, decide: Decision<Result>): Promise<Committed<Result>> {
    for (let tries = 0; ; tries++) {
      const written = await this.writes.add({ known, decide });
      if ('state' in written) {
        if (written.prompted) await written.prompted;
        return written as Committed<Result>;
      }
      if (!(written instanceof PaymentLockedError) || tries === PAUSES_FOR_LOCK_MS.length) throw written;
      await sleep(PAUSES_FOR_LOCK_MS[tries]);
    }
  }

  /** A change that MySQL refuses must not use up the attempts of those that shared its transaction. */
  private async commitTogetherOrAlone(requests: Request[]): Promise<Written[]> {
    try {
      return await this.commit(requests);
    } catch (error) {
      if (requests.length === 1 || error instanceof DependencyDownError)
        return requests.map(() => error as Error);
      const results: Written[] = [];
      for (const request of requests) results.push(...(await this.commitTogetherOrAlone([request])));
      return results;
    }
  }

  private async commit(requests: Request[]): Promise<Written[]> {
    let states = newestStates(requests);
    let locked = new Set<string>();
    for (let tries = 1; ; tries++) {
      const at = this.clock.date();
      const changes = new Map(
        [...states].map(([id, state]) => [id, new PaymentChange(state, at, this.commits.sequenceFloor)]),
      );
      const decided = requests.map(({ known: { payment }, decide }) => {
        const change = changes.get(payment.id);
        if (!change) return new NotFoundError(`MySQL has lost the payment ${payment.id}`);
        if (locked.has(payment.id)) return new PaymentLockedError(`The payment ${payment.id} is locked`);
        const result = decide(change);
        startWaitingOperations(change);
        return { state: change, result };
      });
      const edited = [...changes.values()].filter(({ entries }) => entries.length > 0);
      try {
        await this.write(edited);
      } catch (error) {
        if (!isDuplicateKey(error)) throw error;
        if (tries === MOST_TRIES)
          throw new DependencyDownError('The payments keep changing', { cause: error });
        states = await this.reader.readAll([...states.keys()]);
        locked = await this.findLocked([...states.values()]);
        continue;
      }
      const prompts = new Map(edited.map((change) => [change, this.queue.follow(change)]));
      return decided.map((each) => {
        if (!('state' in each)) return each;
        const { payment, operations } = each.state;
        return { state: { payment, operations }, result: each.result, prompted: prompts.get(each.state) };
      });
    }
  }

  private async findLocked(states: PaymentState[]): Promise<Set<string>> {
    const locked = new Map(states.map(({ payment }) => [payment.payment_id, payment.id]));
    if (locked.size === 0) return new Set();
    const free = await this.database.query<{ payment_id: string }[]>(
      `SELECT payment_id FROM payments FORCE INDEX (PRIMARY) WHERE payment_id IN (${[...locked.keys()].join()})
       FOR UPDATE SKIP LOCKED`,
    );
    for (const { payment_id } of free) locked.delete(payment_id);
    return new Set(locked.values());
  }

  private async write(changes: PaymentChange[]): Promise<void> {
    if (changes.length === 0) return;
    const events = changes.flatMap((change) => change.events);
    await this.commits.commit({ statements: changeStatements(changes), ...this.eventLog.entriesFor(events) });
    // Nobody waits to hear that an operation is about to be sent.
    const worthWaking = changes.filter(({ entries }) =>
      entries.some(({ type }) => !type.endsWith('_started')),
    );
    if (worthWaking.length > 0) {
      const refundIds = events.flatMap(({ refund }) => refund?.id ?? []);
      this.eventLog.announce([...worthWaking.map(({ payment }) => payment.id), ...refundIds]);
    }
    for (const { payment, entries } of changes) {
      this.paymentActivity.recorded(payment.id, entries);
      this.operationActivity.recorded(payment.id, entries);
    }
  }
}

function newestStates(requests: Request[]): Map<string, PaymentState> {
  const states = new Map<string, PaymentState>();
  for (const { known } of requests) {
    const { id, revision } = known.payment;
    if (revision > (states.get(id)?.payment.revision ?? -1)) states.set(id, known);
  }
  return states;
}
