import { spawnSync } from 'node:child_process';
import { createRequire } from 'node:module';
import type { TopologyName } from '../support/redis-topologies.js';

/** Runs the transport's suite once on each topology, and returns those on which it failed. */
export function runMatrix(topologies: TopologyName[]): TopologyName[] {
  const jest = createRequire(import.meta.url).resolve('jest/bin/jest');
  return topologies.filter((topology) => {
    console.log(`\nThe transport's suite on ${topology}`);
    const env = { ...process.env, QUEUE_TOPOLOGY: topology };
    const args = [jest, '-c', 'test/jest.config.mjs', 'test/queue/'];
    return spawnSync(process.execPath, args, { env, stdio: 'inherit' }).status !== 0;
  });
}
