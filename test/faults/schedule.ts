import { findBinary } from '../../apps/cli/src/servers/binaries.js';
import type { TopologyName } from '../support/redis-topologies.js';
import { APP_FAULTS } from './faults/app-faults.js';
import { FAILOVER_FAULTS } from './faults/failover-faults.js';
import type { Fault } from './faults/fault.js';
import { MYSQL_FAILOVER, MYSQL_FAULTS } from './faults/mysql-faults.js';
import { PARTITION_FAULTS } from './faults/partition-faults.js';
import { REDIS_FAULTS } from './faults/redis-faults.js';
import type { Random } from './random.js';

export const FAULTS = [
  ...APP_FAULTS,
  ...MYSQL_FAULTS,
  ...REDIS_FAULTS,
  ...FAILOVER_FAULTS,
  ...PARTITION_FAULTS,
];

export function faultsOn(topology: TopologyName, only?: string[]): Fault[] {
  // The replica is set up with MariaDB's statements.
  return FAULTS.filter((fault) => fault !== MYSQL_FAILOVER || findBinary('mariadbd')).filter(
    ({ name, on }) => (on?.includes(topology) ?? true) && (only?.includes(name) ?? true),
  );
}

/**
 * Endless steps, each of one fault or of several that are injected together. Faults are dealt from shuffled decks,
 * so that each comes once before any comes again. Recovery is timed in the decks that are dealt singly.
 */
export function* schedule(faults: Fault[], random: Random): Generator<Fault[], never> {
  for (let decks = 0; ; decks++) {
    const steps: Fault[][] = [];
    for (const fault of random.shuffle(faults)) {
      const fits = (step: Fault[]) =>
        !step.some(({ touches }) => touches.some((part) => fault.touches.includes(part)));
      const shared = decks % 4 === 1 ? undefined : steps.find(fits);
      if (shared) shared.push(fault);
      else steps.push([fault]);
    }
    yield* steps;
  }
}
