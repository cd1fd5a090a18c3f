import { Not } from 'typeorm';
import type { Commits } from '#payments';
import { Endpoint } from '../storage/entities.js';

/**
 * Changes an endpoint that is not deleted, and raises its revision. No other change can come in between.
 * It goes by the id, since an endpoint that is put back after a failover of MySQL may get another `seq`.
 */
export function changeEndpoint(
  commits: Commits,
  id: string,
  columnsFor: (current: Endpoint) => Partial<Endpoint>,
): Promise<void> {
  return commits.transaction(async (manager) => {
    const where = { id, status: Not('deleted' as const) };
    const current = await manager.findOne(Endpoint, { where, lock: { mode: 'pessimistic_write' } });
    if (current)
      await manager.update(Endpoint, where, { ...columnsFor(current), revision: current.revision + 1 });
  });
}
