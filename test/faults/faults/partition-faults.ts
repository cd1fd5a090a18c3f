import type { PrivateRedis } from '../../support/servers.js';
import { until } from '../../support/until.js';
import { type Fault, PARTS, WAIT_LIMIT_MS, type FaultContext } from './fault.js';
import { onGroup, withBacklog } from './redis-group.js';

/** The gateways are on the losing side, so other faults would wait in vain for a 202. */
const ALONE: Partial<Fault> = { touches: PARTS };

/** Cuts the servers off with all gateways, and at times with one processor, which then works on stale data. */
function cutOff({ deployment, random }: FaultContext, servers: PrivateRedis[]) {
  const { network, redis, gateways, processors } = deployment;
  const apps = [...gateways, ...(processors.length > 1 && random.percent(50) ? [processors[0]] : [])];
  network.cutOff([
    ...servers.map((server) => redis.addressOf(server)),
    ...apps.map(({ address }) => address),
  ]);
}

/** Keeps the partition until both sides have had a primary for a while. */
async function healAfterPromotion(context: FaultContext, candidates: PrivateRedis[]) {
  const { network, redis } = context.deployment;
  const promoted = async () => (await redis.primaries()).find((primary) => candidates.includes(primary));
  const { port } = await until(promoted, { timeout: WAIT_LIMIT_MS, interval: 100, what: 'a promotion' });
  await context.hold();
  network.heal();
  await redis.untilHealthy();
  return `the replica on port ${port} was promoted on the far side`;
}

export const PARTITION_FAULTS: Fault[] = [
  onGroup(
    'partition-primary',
    ({ primary, replicas }, context) =>
      withBacklog(context, async () => {
        await context.untilAccepting();
        cutOff(context, [primary]);
        return healAfterPromotion(context, replicas);
      }),
    ALONE,
  ),
  onGroup(
    'partition-primary-and-replica',
    ({ primary, replicas: [near, far] }, context) =>
      withBacklog(context, async () => {
        await context.untilAccepting();
        cutOff(context, [primary, near]);
        return healAfterPromotion(context, [far]);
      }),
    ALONE,
  ),
  onGroup(
    'partition-two-steps',
    async ({ primary, replicas: [near, far] }, context) => {
      await far.kill();
      await context.untilAccepting();
      // The replica that is away never gets this backlog, and is the one that will be promoted.
      return withBacklog(context, async () => {
        // Only gateways that wait for no replica accept anything now, and those must have done so.
        await Promise.all([
          context.hold(500),
          context.deployment.plan.break === 'no-wait' && context.untilAccepting(),
        ]);
        cutOff(context, [primary, near]);
        await far.restart();
        return `${await healAfterPromotion(context, [far])}, without what it had missed`;
      });
    },
    ALONE,
  ),
];
