import { type Durability, nameOf } from './address.js';
import { Connection } from './connection.js';
import type { RedisLink } from './link.js';
import { readServerFacts } from './server-facts.js';

export interface ServerReport {
  address: string;
  version: string;
  /** As the URL states it. */
  durability: Durability;
  usedMemory: number;
  maxMemory: number;
  /** How many are connected and in sync. */
  replicas: number;
  /** How many more a failover could promote. */
  missingReplicas: number;
  /** What makes the transport refuse this server. */
  problems: string[];
}

/** Examines each primary on a connection of its own, since the link refuses one that has problems. */
export async function readServerReports(link: RedisLink): Promise<ServerReport[]> {
  const { address, timeout, locator } = link;
  await locator.refresh();
  return Promise.all(
    locator.primaries().map(async (endpoint) => {
      const connection = await Connection.open(address, endpoint, timeout);
      try {
        const { version, usedMemory, maxMemory, replicas, problems } = await readServerFacts(
          connection,
          address,
        );
        const status = await locator.statusOf?.(endpoint, connection, false);
        if (address.waitsForReplicas && replicas.length === 0) problems.push('connect at least one replica');
        return {
          address: nameOf(endpoint),
          version,
          durability: address.durability,
          usedMemory,
          maxMemory,
          replicas: replicas.length,
          missingReplicas: Math.max(0, (status?.knownReplicas ?? 0) - replicas.length),
          problems,
        };
      } finally {
        connection.close();
      }
    }),
  );
}
