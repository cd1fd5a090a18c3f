import { PAYMENTS_QUEUE, PAYMENTS_SHARDS } from '#topology';
import { shardsOf } from '../../../libs/queue/src/redis/keys.js';
import type { PrivateRedis } from '../../support/servers.js';
import type { Fault, FaultContext } from './fault.js';

/** A primary that holds payments, and its replicas. */
export interface Group {
  primary: PrivateRedis;
  replicas: PrivateRedis[];
}

/** While a replica is missing a 202 needs MySQL, so a fault that waits for one then cannot share MySQL. */
export const NEEDS_MYSQL: Partial<Fault> = { touches: ['redis', 'mysql'] };

export function someShard({ deployment, random }: FaultContext): string {
  return random.pick(shardsOf(PAYMENTS_QUEUE, deployment.redis.name === 'cluster' ? PAYMENTS_SHARDS : 1))
    .list;
}

/** A fault that starts from a healthy group, and ends when all its servers are in sync again. */
export function onGroup(
  name: string,
  inject: (group: Group, context: FaultContext) => Promise<string>,
  overrides: Partial<Fault> = {},
): Fault {
  return {
    name,
    touches: ['redis'],
    on: ['sentinel', 'cluster'],
    ...overrides,
    async inject(context) {
      const { redis } = context.deployment;
      await redis.untilHealthy();
      const primary = await redis.primaryOf(someShard(context));
      const seen = await inject({ primary, replicas: await redis.replicasOf(primary) }, context);
      await redis.untilHealthy();
      return seen;
    },
  };
}

/** A payment that is stored at once no longer needs Redis, so only a backlog shows what a failover loses. */
export async function withBacklog(context: FaultContext, work: () => Promise<string>) {
  await context.deployment.setPaused(true);
  const seen = await work();
  await context.deployment.setPaused(false);
  return seen;
}
