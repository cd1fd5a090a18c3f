import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../../support/until.js';
import { shortenSentinelPeriods } from '../deployment/deployment.js';
import { type Fault, freeze, WAIT_LIMIT_MS, type FaultContext, PARTS } from './fault.js';
import { type Group, NEEDS_MYSQL, onGroup, someShard, withBacklog } from './redis-group.js';

/** Less than the time in which a silent server is taken for dead. */
const LAG_MS = 400;

/** A failover is over when a replica has been promoted and the other one follows it. */
async function untilFailedOver({ deployment: { redis } }: FaultContext, { replicas }: Group) {
  const successor = async () => {
    for (const replica of replicas) if ((await redis.replicasOf(replica)).length > 0) return replica;
    return undefined;
  };
  const { port } = await until(successor, { timeout: WAIT_LIMIT_MS, interval: 50, what: 'a failover' });
  return `the replica on port ${port} took over`;
}

async function expectIntakeAfterFailover(context: FaultContext, group: Group) {
  const seen = await untilFailedOver(context, group);
  await Promise.all([
    context.time('intakeAfterFailoverMs', () => context.untilAccepting()),
    context.timeRoundTrip(),
  ]);
  return `${seen}, and intake went on without the old primary`;
}

function expectIntakeWithout(context: FaultContext) {
  return Promise.all([
    context.time('intakeWithoutReplicaMs', () => context.untilAccepting()),
    context.holdWhileIntakeGoesOn(),
  ]);
}

export const FAILOVER_FAULTS: Fault[] = [
  onGroup(
    'failover-primary-killed',
    async (group, context) => {
      await group.primary.kill();
      const seen = await expectIntakeAfterFailover(context, group);
      await group.primary.restart();
      return seen;
    },
    NEEDS_MYSQL,
  ),
  onGroup(
    'failover-primary-frozen',
    async (group, context) => {
      await freeze(group.primary);
      const seen = await expectIntakeAfterFailover(context, group);
      group.primary.thaw();
      return seen;
    },
    NEEDS_MYSQL,
  ),
  onGroup('failover-replicas-behind', (group, context) =>
    withBacklog(context, async () => {
      const { primary, replicas } = group;
      await Promise.all(replicas.map(freeze));
      assert.equal(await primary.command('CLIENT', 'KILL', 'TYPE', 'replica'), String(replicas.length));
      const accepted = context.untilAccepting();
      await Promise.race([accepted, sleep(LAG_MS)]);
      await primary.kill();
      for (const replica of replicas) replica.thaw();
      const seen = await untilFailedOver(context, group);
      await primary.restart();
      await accepted;
      return `${seen} without the last writes`;
    }),
  ),
  onGroup('failover-on-command', (group, context) =>
    withBacklog(context, async () => {
      const { sentinels } = context.deployment.redis;
      if (sentinels.length > 0) await until(() => sentinels[0].command('SENTINEL', 'FAILOVER', 'main'));
      else await context.random.pick(group.replicas).command('CLUSTER', 'FAILOVER');
      return `${await untilFailedOver(context, group)} from a living primary`;
    }),
  ),
  onGroup(
    'failover-takeover',
    (group, context) =>
      withBacklog(context, async () => {
        await context.random.pick(group.replicas).command('CLUSTER', 'FAILOVER', 'TAKEOVER');
        return `${await untilFailedOver(context, group)} without asking the living primary`;
      }),
    { on: ['cluster'] },
  ),
  onGroup('primary-restart', ({ primary }, context) =>
    withBacklog(context, async () => {
      await context.untilAccepting();
      await primary.restart();
      await context.untilAccepting();
      return 'the primary was killed and started again at once';
    }),
  ),
  onGroup('redis-kill-all', (_, context) =>
    withBacklog(context, async () => {
      const { servers } = context.deployment.redis;
      await context.untilAccepting();
      await Promise.all(servers.map((server) => server.kill()));
      await Promise.all(servers.map((server) => server.restart()));
      await context.untilAccepting();
      return `all ${servers.length} servers came back from their AOFs`;
    }),
  ),
  onGroup(
    'replica-kill',
    async ({ replicas }, context) => {
      const replica = context.random.pick(replicas);
      await replica.kill();
      await expectIntakeWithout(context);
      await replica.restart();
      return 'intake went on while a replica was dead';
    },
    // Each answer then waits for a processor, so only alone can this show that every kind of request goes on.
    { touches: PARTS },
  ),
  onGroup(
    'replica-freeze',
    async ({ replicas }, context) => {
      const replica = context.random.pick(replicas);
      await freeze(replica);
      await context.untilAccepting();
      replica.thaw();
      return 'intake went on once the primary had dropped a stopped replica';
    },
    NEEDS_MYSQL,
  ),
  {
    name: 'sentinel-kill',
    touches: ['redis'],
    on: ['sentinel'],
    async inject(context) {
      const sentinel = context.random.pick(context.deployment.redis.sentinels);
      await sentinel.kill();
      await expectIntakeWithout(context);
      await sentinel.restart();
      await shortenSentinelPeriods(sentinel);
      return 'intake went on while a Sentinel was dead';
    },
  },
  {
    name: 'cluster-reshard',
    touches: ['redis'],
    on: ['cluster'],
    async inject(context) {
      const { redis } = context.deployment;
      await redis.untilHealthy();
      const shard = someShard(context);
      const [source, primaries] = [await redis.primaryOf(shard), await redis.primaries()];
      const target = context.random.pick(primaries.filter((primary) => primary !== source));
      await redis.moveSlotOf(shard, target);
      assert.equal(await redis.primaryOf(shard), target);
      await context.timeRoundTrip();
      return `${shard} moved from port ${source.port} to ${target.port}`;
    },
  },
];
