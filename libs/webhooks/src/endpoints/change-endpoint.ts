import { Not } from 'typeorm';
import type { Database } from '#platform';
import { Endpoint } from '../storage/entities.js';

/** Changes an endpoint that is not deleted, and raises its revision. No other change can come in between. */
export function changeEndpoint(
  database: Database,
  seq: number,
  columnsFor: (current: Endpoint) => Partial<Endpoint>,
): Promise<void> {
  return database.transaction(async (manager) => {
    const where = { seq, status: Not('deleted' as const) };
    const current = await manager.findOne(Endpoint, { where, lock: { mode: 'pessimistic_write' } });
    if (current)
      await manager.update(Endpoint, seq, { ...columnsFor(current), revision: current.revision + 1 });
  });
}
