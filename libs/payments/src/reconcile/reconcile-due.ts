import { type Database, DependencyDownError, exclusively } from '#platform';

const LONGEST_RUN_MS = 6 * 3_600_000;

/** Periods that a processor reconciles unasked. */
export interface DuePeriods<Period> {
  /** The name of the lock that lets one processor at a time do so. */
  lock: string;
  /** Is called under the lock, so it leaves out what another processor has just finished. */
  findDue(): Promise<Period[]>;
  reconcile(period: Period, signal: AbortSignal): Promise<void>;
  recordFailure(period: Period, error: unknown): unknown;
}

/**
 * Does nothing while another processor holds the lock. One period's failure does not keep the others from being
 * reconciled. An outage of MySQL or Redis, or a shutdown, is no failure of a period, and ends the run.
 */
export async function reconcileDue<Period>(
  database: Database,
  periods: DuePeriods<Period>,
  signal: AbortSignal,
): Promise<void> {
  const reconcileAll = async (): Promise<void> => {
    for (const period of await periods.findDue()) {
      if (signal.aborted) return;
      try {
        await periods.reconcile(period, signal);
      } catch (error) {
        if (error instanceof DependencyDownError || signal.aborted) throw error;
        await periods.recordFailure(period, error);
      }
    }
  };
  await database.run((manager) => exclusively(manager, { name: periods.lock }, reconcileAll), {
    timeout: LONGEST_RUN_MS,
  });
}
