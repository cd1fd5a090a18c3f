import { Injectable } from '@nestjs/common';
import { Batcher, Database, DependencyDownError, isDuplicateKey, NotFoundError } from '#platform';
import { EventLog } from '../../events/event-log.js';
import { PaymentActivity } from '../../storage/payment-activity.js';
import { changeStatements } from './change-statements.js';
import { OperationActivity } from './operation-activity.js';
import { PaymentChange } from './payment-change.js';
import { LARGEST_BATCH, PaymentStateReader } from './payment-state-reader.js';
import type { PaymentState } from './payment-state.js';

const MOST_TRIES = 10;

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

/**
 * The only way in which a stored payment or its operations change. Each change adds entries to the timeline,
 * numbered on from the revision that its author saw. Two authors who saw the same revision collide on that key,
 * the later transaction is undone, and its author decides again. So a stale worker overwrites nothing.
 */
@Injectable()
export class PaymentStateStore {
  private readonly writes = new Batcher<Request, Committed | Error>(
    (requests) => this.commitTogetherOrAlone(requests),
    { maxItems: LARGEST_BATCH },
  );

  constructor(
    private readonly database: Database,
    private readonly reader: PaymentStateReader,
    private readonly eventLog: EventLog,
    private readonly paymentActivity: PaymentActivity,
    private readonly operationActivity: OperationActivity,
  ) {}

  /** Resolves after the commit. Concurrent callers share a transaction. */
  change<Result>(known: PaymentState, decide: Decision<Result>): Promise<Committed<Result>> {
    return this.writes.add({ known, decide }).then(throwIfFailed) as Promise<Committed<Result>>;
  }

  /** A change that MySQL refuses must not use up the attempts of those that shared its transaction. */
  private async commitTogetherOrAlone(requests: Request[]): Promise<(Committed | Error)[]> {
    try {
      return await this.commit(requests);
    } catch (error) {
      if (requests.length === 1 || error instanceof DependencyDownError)
        return requests.map(() => error as Error);
      const results: (Committed | Error)[] = [];
      for (const request of requests) results.push(...(await this.commitTogetherOrAlone([request])));
      return results;
    }
  }

  private async commit(requests: Request[]): Promise<Committed[]> {
    let states = newestStates(requests);
    for (let tries = 1; ; tries++) {
      const at = new Date();
      const changes = new Map([...states].map(([id, state]) => [id, new PaymentChange(state, at)]));
      const committed = requests.map(({ known, decide }) => {
        const change = changes.get(known.payment.id);
        if (!change) throw new NotFoundError(`MySQL has lost the payment ${known.payment.id}`);
        return { state: { payment: change.payment, operations: change.operations }, result: decide(change) };
      });
      try {
        await this.write([...changes.values()].filter(({ entries }) => entries.length > 0));
        return committed;
      } catch (error) {
        if (!isDuplicateKey(error)) throw error;
        if (tries === MOST_TRIES)
          throw new DependencyDownError('The payments keep changing', { cause: error });
        states = await this.reader.readAll([...states.keys()]);
      }
    }
  }

  private async write(changes: PaymentChange[]): Promise<void> {
    if (changes.length === 0) return;
    const events = changes.flatMap((change) => change.events);
    await this.database.commit([...changeStatements(changes), ...this.eventLog.statementsFor(events)]);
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

function throwIfFailed(committed: Committed | Error): Committed {
  if ('state' in committed) return committed;
  throw committed;
}
